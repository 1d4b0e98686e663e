/** Where a forge has its API and its repositories, and the scopes for them. */
export const FORGE_KINDS = ["github", "gitea"] as const;
export type ForgeKind = (typeof FORGE_KINDS)[number];

export function isForgeKind(kind: string): kind is ForgeKind {
  return (FORGE_KINDS as readonly string[]).includes(kind);
}

export const GITHUB = { site: "https://github.com", api: "https://api.github.com" };

const API_PATH = /\/api\/v\d$/;

/** The address under which a forge's repositories are cloned, given that or its API's. */
export function siteOf(upstream: string): string {
  return upstream === GITHUB.api ? GITHUB.site : upstream.replace(API_PATH, "");
}

/** The base URL of a forge's REST API, given that or its site's. */
export function apiOf(kind: ForgeKind, upstream: string): string {
  const site = siteOf(upstream);
  if (kind === "gitea") return `${site}/api/v1`;
  return site === GITHUB.site ? GITHUB.api : upstream;
}

/** A clone URL as a forge's site and `owner/name`, in lower case. */
export function splitCloneUrl(url: string): [site: string, repository: string] | undefined {
  const [, site, repository] = /^(\w+:\/\/.+)\/([\w.-]+\/[\w.-]+?)(?:\.git)?\/*$/.exec(url) ?? [];
  return site && repository ? [site, repository.toLowerCase()] : undefined;
}

/** GitHub Enterprise Server has its API under its site. */
export function apiOfSite(kind: ForgeKind, site: string): string {
  return apiOf(kind, kind === "github" && site !== GITHUB.site ? `${site}/api/v3` : site);
}

export function forgeScope(service: string, repository: string): string {
  return `forge:${service}:${repository.replace("/", ":")}`;
}

/** The prefix of a credential that holds an app's id, its installation's id and its key. */
export const GITHUB_APP = "github-app:";
/** An app's id and its installation's, as people give them. */
export const GITHUB_APP_IDS = /^[\w.]+:\d+$/;
