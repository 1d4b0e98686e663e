/**
 * A fork is often behind the project that it was forked from. The project's own commits are then
 * new to the fork, but they are not the pusher's changes.
 */
import {
  addressOf,
  branchTipsAt,
  fetchAddress,
  isLocalAddress,
  remotesIn,
} from "../git/remotes.ts";
import { type Git, gitLines, type Setting } from "../git/run.ts";

/** The project is the remote `upstream`, or else `origin`. Other remotes may be anyone's forks. */
function projectAmong(remotes: string[]): string | undefined {
  return ["upstream", "origin"].find((name) => remotes.includes(name));
}

/** The project's address by these settings, which a cage reads before its command starts. */
export function projectAddress(root: string, settings: Setting[]): string | null {
  const remotes = remotesIn(settings).filter(({ urls }) => urls.length > 0);
  const project = projectAmong(remotes.map(({ name }) => name));
  const url = remotes.find(({ name }) => name === project)?.urls[0];
  return url === undefined ? null : fetchAddress(root, settings, url);
}

/**
 * The project's address and branch tips, as it lists them now, for a push to `url`. Null where the
 * project does not answer, or `isTrusted` does not accept its address.
 */
export function askProject(
  git: Git,
  url: string,
  isTrusted: (address: string) => boolean,
): { address: string; tips: string[] } | null {
  const expand = (name: string): string =>
    addressOf(git.cwd, gitLines(git, ["ls-remote", "--get-url", "--", name])[0] ?? "");
  const name = projectAmong(gitLines(git, ["remote"]));
  const address = name && expand(name);
  if (!address || expand(address) !== address || !isTrusted(address)) return null;
  // Anyone can make a repository on this machine, so it vouches for nothing that leaves it.
  if (isLocalAddress(address) && !isLocalAddress(url)) return null;
  const tips = branchTipsAt(git, address);
  return tips.length > 0 ? { address, tips } : null;
}
