/** Calls to upstream's LFS server. Its links, tokens and words stay here: no error quotes them. */
import * as v from "valibot";
import { readAtMost } from "../../../base/streams.ts";
import { callOut } from "../../../gateway/resources/outbound.ts";
import { GitError } from "../../../git/errors.ts";
import { ApiError } from "../../../wire/api-error.ts";
import { VERSION } from "../../../wire/version.ts";
import { SECONDS } from "../limits.ts";
import type { GitRequest } from "../request.ts";
import { secretsOf } from "../upstream.ts";
import { jsonOf, LFS_LIMITS, LFS_TYPE, type LfsObject } from "./protocol.ts";

const Link = v.object({ href: v.string(), header: v.nullish(v.record(v.string(), v.string())) });
export type Link = v.InferOutput<typeof Link>;

const Offer = v.object({
  oid: v.string(),
  actions: v.nullish(
    v.object({ download: v.nullish(Link), upload: v.nullish(Link), verify: v.nullish(Link) }),
  ),
  error: v.nullish(v.object({ code: v.number() })),
});
export type Offer = v.InferOutput<typeof Offer>;
const Offers = v.object({ objects: v.nullish(v.array(Offer), []) });

type Init = {
  method: string;
  headers?: Record<string, string>;
  body?: string | ReadableStream;
  seconds?: number;
};

/** How a body is framed is for the runtime to say, whatever a link asks for. */
const FRAMING = /^(transfer-encoding|content-length|connection|host)$/i;

export function lfsFailure(fault: string): GitError {
  const message = `Upstream's LFS server ${fault}. Retry, or tell the gateway's admin.`;
  return new GitError("UPSTREAM_FAILED", message);
}

/** Throws unless the answer is a success. The credential goes only to upstream's own origin. */
export async function follow(
  { call, repository }: GitRequest,
  { href, header }: Link,
  { seconds = SECONDS.firstByte, ...init }: Init,
): Promise<Response> {
  const send = async (): Promise<Response> => {
    const headers = new Headers({ "user-agent": `git-lfs/gatehouse-${VERSION}`, ...init.headers });
    const [basic] = secretsOf(repository);
    const link = URL.parse(href);
    const isOwn = link?.origin === new URL(repository.upstream).origin;
    // A link with a query may be signed, and a store refuses a second kind of credential.
    if (basic && isOwn && !link.search) headers.set("authorization", `Basic ${basic}`);
    for (const [name, value] of Object.entries(header ?? {})) {
      if (!FRAMING.test(name)) headers.set(name, value);
    }
    const signal = AbortSignal.timeout(1000 * seconds);
    const request = { ...init, headers, signal, duplex: "half" as const };
    return callOut(call, href, "Upstream's LFS storage", request);
  };
  const response = await send().catch((error) => {
    if (error instanceof ApiError) throw new GitError("UPSTREAM_FAILED", error.message);
    throw lfsFailure("could not be reached");
  });
  if (response.ok) return response;
  await response.body?.cancel().catch(() => {});
  const note = response.status < 400 ? ", a redirect, and none is followed" : "";
  throw lfsFailure(`answered HTTP ${response.status}${note}`);
}

export function post(git: GitRequest, link: Link, body: object): Promise<Response> {
  const headers = { accept: LFS_TYPE, "content-type": LFS_TYPE };
  return follow(git, link, { method: "POST", headers, body: JSON.stringify(body) });
}

/** What upstream offers for each object, by its id. */
export async function askBatch(
  git: GitRequest,
  operation: "download" | "upload",
  objects: LfsObject[],
  ref?: string | null,
): Promise<Map<string, Offer>> {
  // This is how git-lfs derives the address from a clone URL.
  const href = `${git.repository.upstream.replace(/(\.git)?$/, ".git")}/info/lfs/objects/batch`;
  const batch = { operation, transfers: ["basic"], objects, ...(ref && { ref: { name: ref } }) };
  const response = await post(git, { href }, batch);
  const bytes = await readAtMost(response.body, LFS_LIMITS.answerBytes).catch(() => null);
  const { success, output } = v.safeParse(Offers, bytes && jsonOf(bytes));
  if (!success) throw lfsFailure("gave an answer that is broken or too large");
  return new Map(output.objects.map((offer) => [offer.oid, offer]));
}
