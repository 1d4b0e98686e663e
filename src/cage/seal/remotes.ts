/** The addresses by which the repository knows its remotes, and where each leads during a run. */
import { isAbsolute } from "node:path";
import { isWithin } from "../../protect/paths.ts";
import {
  fetchAddress,
  isLocalAddress,
  remotesIn,
  rewriteAddress,
  TRANSPORT,
} from "../git/remotes.ts";
import type { Environment, Setting } from "../git/run.ts";
import type { GatewayRun } from "./gateway.ts";
import { isFile, resolved } from "./mounts.ts";

const TRANSPORT_VARIABLES = ["GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "SSH_ASKPASS"];

/** Each address that git may be asked for, with the one that the user's settings make of it. */
export function remoteAddresses(root: string, settings: Setting[]): Map<string, string> {
  const written = remotesIn(settings).flatMap(({ urls, pushUrls }) => [
    ...urls,
    ...pushUrls,
    ...urls.map((url) => rewriteAddress(url, settings, "pushinsteadof") ?? url),
  ]);
  return new Map(written.map((url) => [url, fetchAddress(root, settings, url)]));
}

/** The command could give a repository that it can write a hook, which git would run outside. */
export function isWritable(address: string, writable: string[]): boolean {
  if (!isLocalAddress(address)) return false;
  const path = resolved(address.replace(/^file:\/\//, ""));
  return writable.some((top) => isWithin(path, top));
}

/** Git outside the seal starts ssh and credential helpers by name, and the command could plant either. */
export function pathOutside(root: string, path = ""): string {
  return path
    .split(":")
    .filter((one) => isAbsolute(one) && !isWithin(resolved(one), root))
    .join(":");
}

/** The files that git's ways of signing in name by a whole path. `before` matches what leads up to one. */
function filesNamed(settings: Setting[], env: Environment, home: string, before: string): string[] {
  const values = [
    ...settings.filter(([key]) => TRANSPORT.test(key)).map(([key, value]) => `${key}=${value}`),
    ...TRANSPORT_VARIABLES.map((name) => `${name}=${env[name] ?? ""}`),
  ];
  const path = new RegExp(String.raw`(?<=${before}["']?)(~|\$HOME)?/[^\s"';]+`, "gi");
  return values
    .flatMap((value) => value.match(path) ?? [])
    .map((written) => written.replace(/^(~|\$HOME)/, () => home))
    .filter(isFile)
    .map(resolved);
}

/** Such as a credential helper, or ssh's settings. */
export function transportFiles(settings: Setting[], env: Environment, home: string): string[] {
  return filesNamed(settings, env, home, String.raw`[\s=!]`);
}

/** Where the user has told git or ssh to find a password or a key. */
export function credentialFiles(settings: Setting[], env: Environment, home: string): string[] {
  const before = String.raw`(\s-i\s*|(--file|IdentityFile|\.sslKey|\.cookieFile)[\s=]+)`;
  return filesNamed(settings, env, home, before);
}

/** The host and path that a repository's addresses over HTTPS and ssh have in common. */
export function repositoryAt(address: string): string {
  const url = URL.parse(address.replace(/^([^/:]+):(?!\/\/)\/?/, "ssh://$1/"));
  const path = url?.pathname.replace(/(\.git)?\/*$/, "");
  return url ? `${url.hostname}${path}`.toLowerCase() : address;
}

/** Leads a team's repositories to the relay, whether git names upstream or the gateway. */
export function brokeredAddresses(
  { repositories, url }: GatewayRun,
  remotes: Map<string, string>,
  relay: string,
): Map<string, string> {
  return new Map(
    repositories.flatMap(({ repository, upstream }) => {
      const path = `/git/${repository}.git`;
      const places = [repositoryAt(upstream), repositoryAt(url + path)];
      const own = [...remotes].filter(([, address]) => places.includes(repositoryAt(address)));
      const spellings = [upstream, url + path, ...own.map(([written]) => written)];
      return spellings.map((spelling) => [spelling, relay + path] as const);
    }),
  );
}
