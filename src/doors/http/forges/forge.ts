/** The forge behind a service, and what the gateway asks it before it decides a call. */
import { readAtMost } from "../../../base/streams.ts";
import { liveChains } from "../../../gateway/authority/chains.ts";
import { type Call, change } from "../../../gateway/change.ts";
import { USER_AGENT } from "../../../gateway/resources/outbound.ts";
import type { OpenService } from "../../../gateway/resources/services.ts";
import { uncovered } from "../../../policy/authority/scope.ts";
import { ApiError } from "../../../wire/api-error.ts";
import { forgeScope } from "../../../wire/forges.ts";
import { isObject, parseJson } from "../../../wire/json.ts";
import type { Capacity } from "../../git/capacity.ts";
import { labelledAsJson } from "../body.ts";
import type { ServiceRequest } from "../call.ts";
import { headersToUpstream } from "../headers.ts";
import type { Json } from "../json.ts";
import { encodePath } from "../path.ts";
import { sendOnce } from "../send.ts";

export interface Forge {
  call: Call;
  agentId: string;
  /** Its `upstream` is the base URL of the REST API. */
  service: OpenService;
  /** The git broker's, since a merge is inspected as a push is. */
  capacity: Capacity;
}

/** A known action, such as `pr.create`, whether it came as REST or as GraphQL. */
export interface ForgeCall {
  action: string;
  /** `owner/name`, in lower case. */
  repository: string;
  /** What rules see, by REST's names. */
  fields: Json;
  /** What is sent. */
  request: ServiceRequest;
  /** For a merge: the request that merges now, and only this head. */
  onlyAt?(head: string): ServiceRequest;
}

/** A call that no rule can allow. Its message quotes nothing of the request. */
export class Forbidden extends Error {}

const LONGEST_ANSWER = 4 * 1024 * 1024;
const TIMEOUT_MS = 15_000;

export function asRepository(name: unknown): string | undefined {
  const isName =
    typeof name === "string" && /^(?!\.+\/)[\w.-]{1,100}\/(?!\.+$)[\w.-]{1,100}$/.test(name);
  return isName ? name.toLowerCase() : undefined;
}

export function heldScopes({ call, agentId }: Forge): Promise<string[]> {
  return change(call, [], (transaction) =>
    [...liveChains(transaction, agentId)].flatMap(([{ delegation }]) => delegation.scope),
  );
}

/**
 * Checks a repository's name that the forge gave for an id. A name outside the agent's scopes is
 * dropped: a refusal would quote it, so an agent could learn names by trying one id after another.
 */
export async function asHeldRepository(forge: Forge, name: unknown): Promise<string | undefined> {
  const repository = asRepository(name);
  if (!repository) return undefined;
  const scope = forgeScope(forge.service.name, repository);
  return uncovered(await heldScopes(forge), [scope]).length === 0 ? repository : undefined;
}

export function withJson(request: ServiceRequest, body: Json): ServiceRequest {
  return {
    ...labelledAsJson(request),
    query: "",
    body: new TextEncoder().encode(JSON.stringify(body)),
  };
}

/** GitHub Enterprise Server has GraphQL beside its REST API, and not under it. */
export function forGraphQl(service: OpenService): OpenService {
  return { ...service, upstream: service.upstream.replace(/\/api\/v3$/, "/api") };
}

/** A GET, or with `query` a GraphQL query. It gives undefined for what the forge does not have. */
export async function ask(
  { call, service }: Forge,
  path: string,
  query?: Json,
): Promise<Json | undefined> {
  const own = { "content-type": "application/json", "user-agent": USER_AGENT };
  const request = {
    service: query ? forGraphQl(service) : service,
    method: query ? "POST" : "GET",
    path: encodePath(path),
    query: "",
    headers: headersToUpstream(new Headers(own), service),
  };
  const failed = (fault: string): ApiError =>
    new ApiError(
      "UPSTREAM_FAILED",
      `The forge ${fault} when asked what this call concerns, so it was not sent. Retry, or tell the gateway's admin.`,
    );
  const [status, bytes] = await sendOnce(
    call,
    request,
    JSON.stringify(query ?? {}),
    AbortSignal.timeout(TIMEOUT_MS),
  )
    .then(async (answer) => [answer.status, await readAtMost(answer.body, LONGEST_ANSWER)] as const)
    .catch(() => Promise.reject(failed("did not answer")));
  if (status === 404) return undefined;
  const body = bytes && parseJson(bytes.toString());
  if (status === 200 && isObject(body)) return body;
  throw failed(`answered HTTP ${status}`);
}
