/** Calls to a repository's upstream, with its credential. No name from a request is in the URL. */

import { Buffer } from "node:buffer";
import { readAtMost } from "../../base/streams.ts";
import { printable } from "../../base/text.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import type { OpenRepository } from "../../gateway/resources/repositories.ts";
import { blank, callResource, spellingsOf } from "../../gateway/resources/resource.ts";
import { GitError } from "../../git/errors.ts";
import { ApiError } from "../../wire/api-error.ts";
import { VERSION } from "../../wire/version.ts";

export type Remote = Pick<OpenRepository, "upstream" | "username" | "credential">;
export type GitService = "git-upload-pack" | "git-receive-pack";

export interface UpstreamRequest {
  service: GitService;
  /** A request without a body asks for the service's list of refs. */
  body?: Uint8Array;
  headers?: Record<string, string>;
  signal: AbortSignal;
}

const MAX_ERROR_BYTES = 16 * 1024;
const CHECK_CREDENTIAL = "An admin must check the repository's credential";
const CHECK_URL = "An admin must check the repository's upstream URL";
/** GitHub and GitLab redirect after a rename. GitLab also redirects a URL that lacks `.git`. */
const REDIRECTED = `No redirect is followed. ${CHECK_URL}: its current name, ending in .git`;
const ADVICE: Record<number, string> = {
  200: `That is not how a git server answers. ${CHECK_URL}`,
  401: CHECK_CREDENTIAL,
  403: CHECK_CREDENTIAL,
  404: `${CHECK_URL} and credential`,
};

/** Upstream answered, and not with git's protocol. */
export class UpstreamRefusal extends GitError {
  readonly status: number;

  constructor(status: number, words: string) {
    const advice = ADVICE[status] ?? (status >= 300 && status < 400 ? REDIRECTED : "Retry later");
    super(
      "UPSTREAM_FAILED",
      `Upstream answered HTTP ${status}${words && ` (${words})`}. ${advice}.`,
    );
    this.status = status;
  }
}

export function mediaType(
  service: GitService,
  kind: "advertisement" | "request" | "result",
): string {
  return `application/x-${service}-${kind}`;
}

/** The credential in each spelling that upstream might repeat. The first is the one that is sent. */
export function secretsOf(repository: Remote): string[] {
  const { username, credential } = repository;
  return spellingsOf(repository, Buffer.from(`${username}:${credential}`).toString("base64"));
}

/** The start of a plain-text error, which is what git itself would show. */
async function wordsOf(response: Response, secrets: string[]): Promise<string> {
  const bytes = await readAtMost(response.body, MAX_ERROR_BYTES);
  if (!bytes || !response.headers.get("content-type")?.startsWith("text/plain")) return "";
  const text = blank(bytes.toString(), secrets);
  return printable(text.trim().replace(/\s+/g, " ").slice(0, 300));
}

/** Throws unless upstream answers in git's protocol. What it throws is safe to show. */
export async function callUpstream(
  gateway: Gateway,
  repository: Remote,
  { service, body, signal, ...request }: UpstreamRequest,
): Promise<ReadableStream<Uint8Array>> {
  const secrets = secretsOf(repository);
  const expected = mediaType(service, body ? "result" : "advertisement");
  const headers = new Headers({ ...request.headers, "user-agent": `git/gatehouse-${VERSION}` });
  if (secrets[0]) headers.set("authorization", `Basic ${secrets[0]}`);
  if (body) headers.set("content-type", mediaType(service, "request"));
  if (body) headers.set("accept", expected);
  const path = body ? service : `info/refs?service=${service}`;
  const init = { method: body ? "POST" : "GET", headers, body, signal };

  const response = await callResource(gateway, repository, path, init).catch((error) => {
    if (error instanceof ApiError) throw error;
    const fault = signal.aborted ? "did not answer in time" : "could not be reached";
    throw new GitError("UPSTREAM_FAILED", `Upstream ${fault}. Retry, or tell the gateway's admin.`);
  });
  const isGit = response.headers.get("content-type")?.startsWith(expected);
  if (response.status === 200 && isGit) return response.body ?? new Blob().stream();
  throw new UpstreamRefusal(response.status, await wordsOf(response, secrets).catch(() => ""));
}
