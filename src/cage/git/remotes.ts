/** Where a repository's remotes are, and what they really hold. */
import { resolve } from "node:path";
import { withoutLocation } from "./repository.ts";
import { type Git, gitLines, linesOf, type Setting, tryGit, withSettings } from "./run.ts";

export interface Remote {
  name: string;
  urls: string[];
  pushUrls: string[];
}

export function remotesIn(settings: Setting[]): Remote[] {
  const remotes = new Map<string, Remote>();
  for (const [key, value] of settings) {
    const [, name, field] = /^remote\.(.+)\.(url|pushurl)$/.exec(key) ?? [];
    if (!name) continue;
    const remote = remotes.get(name) ?? { name, urls: [], pushUrls: [] };
    remote[field === "url" ? "urls" : "pushUrls"].push(value);
    remotes.set(name, remote);
  }
  return [...remotes.values()];
}

export function isLocalAddress(url: string): boolean {
  return url.startsWith("file://") || /^[^:/]*(\/|$)/.test(url);
}

/** An address that means the same from any directory. */
export function addressOf(root: string, url: string): string {
  return /^[^:~][^:/]*(\/|$)/.test(url) ? resolve(root, url) : url;
}

/** The address as the longest `url.BASE.KIND` setting that fits rewrites it, if any fits. */
export function rewriteAddress(
  url: string,
  settings: Setting[],
  kind: "insteadof" | "pushinsteadof",
): string | undefined {
  const [longest] = settings
    .filter(
      ([key, start]) => key.startsWith("url.") && key.endsWith(`.${kind}`) && url.startsWith(start),
    )
    .sort(([, one], [, other]) => other.length - one.length);
  if (!longest) return undefined;
  const [key, start] = longest;
  return key.slice("url.".length, -`.${kind}`.length) + url.slice(start.length);
}

/** Where git fetches from when it is given this address. */
export function fetchAddress(root: string, settings: Setting[], url: string): string {
  return addressOf(root, rewriteAddress(url, settings, "insteadof") ?? url);
}

/** Object ids by the name of their ref. */
export type Refs = Map<string, string>;

/** Asks the remote itself, because the command can write any tracking ref. */
export function advertisedRefs(git: Git, url: string): Refs {
  const lines = gitLines(git, ["ls-remote", "--", url], { online: true });
  return new Map(lines.map((line) => line.split("\t").reverse() as [string, string]));
}

/** The full name of the branch that the remote's HEAD stands for, if it has one. */
export function defaultBranch(git: Git, url: string): string | undefined {
  const lines = gitLines(git, ["ls-remote", "--symref", "--", url, "HEAD"], { online: true });
  return lines.map((line) => /^ref: (.+)\tHEAD$/.exec(line)?.[1]).find(Boolean);
}

/** Leaves out such refs as a pull request's, which anyone can make. */
export function branchesAndTags(refs: Refs): Refs {
  return new Map([...refs].filter(([name]) => /^(HEAD$|refs\/(heads|tags)\/)/.test(name)));
}

/** Brings objects into the repository, and moves no ref. */
export function fetchObjects(git: Git, url: string, ids: string[], flags: string[] = []): void {
  const only = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
  const input = `${ids.join("\n")}\n`;
  gitLines(git, ["fetch", "--quiet", ...only, ...flags, "--stdin", "--", url], {
    input,
    online: true,
  });
}

export const TRANSPORT =
  /^(url|http|credential|ssh|protocol|safe)\.|^core\.(sshcommand|askpass|gitproxy)$/;
const TIMEOUT_MS = 10_000;

/** The branch tips at an address, or none if it does not answer. It never asks for a password. */
export function branchTipsAt(git: Git, address: string): string[] {
  const silent = { ...git, env: { ...git.env, GIT_TERMINAL_PROMPT: "0" }, timeout: TIMEOUT_MS };
  const { stdout } = tryGit(silent, ["ls-remote", "--heads", "--", address], { online: true });
  return linesOf(stdout).map((line) => line.slice(0, line.indexOf("\t")));
}

/**
 * The branch tips on all remotes that answer. It runs outside the repository, on the settings from
 * before the command started, so that the command can neither redirect it nor make it run code.
 */
export function remoteBranchTips(git: Git, settings: Setting[]): string[] {
  const unconfigured = {
    ...withoutLocation(git.env),
    GIT_DIR: "/dev/null",
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
  };
  const env = withSettings(
    unconfigured,
    settings.filter(([key]) => TRANSPORT.test(key)),
  );
  return remotesIn(settings).flatMap(({ urls: [url] }) =>
    url ? branchTipsAt({ ...git, cwd: "/", env }, addressOf(git.cwd, url)) : [],
  );
}
