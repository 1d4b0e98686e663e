/** Tries a service's credential, with a call that costs and changes nothing. */
import type { Call } from "../../gateway/change.ts";
import { USER_AGENT } from "../../gateway/resources/outbound.ts";
import { type OpenService, openService } from "../../gateway/resources/services.ts";
import { apiOf, isForgeKind } from "../../wire/forges.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { isModelKind } from "../../wire/services.ts";
import { headersToUpstream } from "./headers.ts";
import { readPath } from "./path.ts";
import { sendOnce } from "./send.ts";

const TIMEOUT_MS = 10_000;

function probeOf(
  { kind, upstream }: OpenService,
  repository?: string | null,
): { upstream: string; path: string } | undefined {
  if (isForgeKind(kind)) {
    // Every kind of token may ask for these.
    const anything = kind === "github" ? "/rate_limit" : "/repos/search";
    return {
      upstream: apiOf(kind, upstream),
      path: repository ? `/repos/${repository}` : anything,
    };
  }
  if (!isModelKind(kind)) return undefined;
  const hasVersion = /\/v\d\w*(\/|$)/.test(new URL(upstream).pathname);
  return { upstream, path: `${hasVersion ? "" : kind === "gemini" ? "/v1beta" : "/v1"}/models` };
}

export async function tryService(
  call: Call,
  { name, repository }: Input<"tryService">,
): Promise<Output<"tryService">> {
  const service = await openService(call, name);
  const probe = probeOf(service, repository);
  if (!probe)
    return { result: "untried", detail: "No call to this kind of API is known to be harmless." };

  const own = { "user-agent": USER_AGENT, "anthropic-version": "2023-06-01" };
  const [path, headers] = [readPath(probe.path), headersToUpstream(new Headers(own), service)];
  const request = {
    service: { ...service, upstream: probe.upstream },
    method: "GET",
    path,
    query: "",
    headers,
  };
  const answer = await sendOnce(call, request, "", AbortSignal.timeout(TIMEOUT_MS)).catch(
    () => null,
  );
  if (!answer) return { result: "unknown", detail: `${service.upstream} could not be reached.` };
  await answer.body?.cancel();

  const detail = `${service.upstream} answered HTTP ${answer.status} when asked for ${probe.path}.`;
  if (answer.ok) return { result: "accepted", detail };
  // Google answers a bad key with 400. A key may be good and yet be forbidden to list models.
  const isRefused = answer.status === 401 || (answer.status === 400 && service.kind === "gemini");
  return { result: isRefused ? "refused" : "unknown", detail };
}
