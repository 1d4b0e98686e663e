/** Lists of refs, and fetches. Upstream's answer streams through. */

import { rewriteAdvertisement } from "../../git/advertisement.ts";
import { blankSecrets } from "../../git/blank.ts";
import { withPermit } from "../../permit/permit.ts";
import { Refusal } from "../../permit/refusal.ts";
import { readBody } from "../../wire/body.ts";
import { SECONDS } from "./limits.ts";
import { rejection } from "./rejection.ts";
import { actionOf, checkMayRead, deniedRead, type GitRequest, gatewayForReads } from "./request.ts";
import { gitResponse } from "./response.ts";
import { callUpstream, type GitService, mediaType, secretsOf } from "./upstream.ts";

async function relay(
  { call, repository, request }: GitRequest,
  service: GitService,
  body?: Uint8Array,
): Promise<ReadableStream<Uint8Array>> {
  const headers: Record<string, string> = {};
  const version = request.headers.get("git-protocol")?.match(/\bversion=[12]\b/)?.[0];
  if (version && service === "git-upload-pack") headers["git-protocol"] = version;
  const encoding = request.headers.get("content-encoding");
  if (encoding && body) headers["content-encoding"] = encoding;

  const firstByte = new AbortController();
  const timer = setTimeout(() => firstByte.abort(), 1000 * SECONDS.firstByte);
  try {
    const { signal } = firstByte;
    const answer = await callUpstream(call, repository, { service, body, headers, signal });
    return blankSecrets(answer, secretsOf(repository));
  } finally {
    clearTimeout(timer);
  }
}

export async function listRefs(git: GitRequest, service: string | undefined): Promise<Response> {
  if (service !== "git-upload-pack" && service !== "git-receive-pack") {
    // gitprotocol-http demands this status.
    throw rejection("INVALID_PROTOCOL", 403, "Only git's smart HTTP protocol is served. Use git.");
  }
  await checkMayRead(git);
  const refs = await relay(git, service);
  const pushOptions = git.repository.push_options.length > 0;
  const offer =
    service === "git-receive-pack" ? await rewriteAdvertisement(refs, { pushOptions }) : refs;
  return gitResponse(offer, mediaType(service, "advertisement"));
}

export async function serveFetch(git: GitRequest): Promise<Response> {
  const body = await readBody(git.request, git.capacity.limits.fetchRequestBytes);
  const answer = await serveRead(git, {}, () => relay(git, "git-upload-pack", body));
  return gitResponse(answer, mediaType("git-upload-pack", "result"));
}

/** A read's outcome says whether upstream began to answer, not whether the client read it all. */
export function serveRead(
  git: GitRequest,
  args: object,
  open: () => Promise<ReadableStream<Uint8Array>>,
): Promise<ReadableStream<Uint8Array>> {
  let answer: ReadableStream<Uint8Array> | undefined;
  const run = async (): Promise<ReadableStream<Uint8Array>> => {
    answer = await open();
    return answer;
  };
  return withPermit(gatewayForReads(git), actionOf(git, "read", args), run, {
    outcomeOf: () => ({ status: "success" }),
    // A fetch changes nothing, so one that the ledger cannot record is not served.
    onReportError(error) {
      throw error;
    },
  }).catch(async (error) => {
    await answer?.cancel();
    throw error instanceof Refusal ? deniedRead(error.answer) : error;
  });
}
