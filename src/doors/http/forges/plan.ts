/** A call to a forge, as an action on one repository. */
import { inProcess } from "../../../gateway/actions/in-process.ts";
import { obtainPermit } from "../../../permit/obtain.ts";
import { Refusal } from "../../../permit/refusal.ts";
import { apiOf, type ForgeKind, forgeScope } from "../../../wire/forges.ts";
import type { Plan, ServiceRequest } from "../call.ts";
import { encodePath, readFields } from "../path.ts";
import { describeRequest, digestOf, planPlainCall } from "../plain.ts";
import {
  asHeldRepository,
  ask,
  asRepository,
  Forbidden,
  type Forge,
  type ForgeCall,
  forGraphQl,
  heldScopes,
} from "./forge.ts";
import { planMerge } from "./merge.ts";
import { readRestCall } from "./rest.ts";

/** These say which version the forge has, and whose the token is. */
const ABOUT = /^GET \/(meta|version|user|rate_limit)$/;
/** What looks like a repository under Gitea's `/repos`, and searches them all. */
const SEARCH = "issues/search";
/** With these in its query, Gitea acts as another user. */
const OTHER_USER = /^(sudo|token|access_token)$/i;

function planOf({ service }: Forge, { action, repository, fields, request }: ForgeCall): Plan {
  // A head such as `owner:branch` shows what is in that owner's fork.
  const [, owner, fork = repository.split("/")[1]] =
    /^([^/:]+)(?:\/([^:]+))?:/.exec(String(fields.head)) ?? [];
  const source = action === "pr.create" && owner ? asRepository(`${owner}/${fork}`) : repository;
  if (!source || fields.head_repo) throw new Forbidden("Name the head as BRANCH or OWNER:BRANCH");
  const scopes = new Set([repository, source].map((one) => forgeScope(service.name, one)));
  return {
    action: {
      action_type: action,
      scope_required: [...scopes].join(),
      action_target: repository,
      action_args: { ...fields, repository, request_digest: digestOf(request) },
    },
    request,
    observed: { git: [{ repository }], findings: describeRequest(request) },
  };
}

/** For a call whose own decision does not check the repository's scope, or comes after costly work. */
async function checkMayRead(
  forge: Forge,
  repository: string,
  request: ServiceRequest,
): Promise<void> {
  const { action, observed } = planOf(forge, {
    action: "forge.read",
    repository,
    fields: {},
    request,
  });
  const gateway = inProcess(forge.call, { observed: { ...observed, asksNobody: true } });
  const obtained = await obtainPermit(gateway, { agent_id: forge.agentId, ...action });
  if (obtained.refusal !== null) throw new Refusal(obtained);
}

/**
 * For a question about the forge itself. Clients ask those first, so any of the agent's scopes on
 * this forge serves.
 */
async function planAbout(forge: Forge, request: ServiceRequest): Promise<Plan> {
  const { service } = forge;
  const whole = `forge:${service.name}`;
  const held = await heldScopes(forge);
  const scope_required = held.find((scope) => scope.startsWith(`${whole}:`)) ?? whole;
  const action_args = { path: request.path.decoded, request_digest: digestOf(request) };
  const action = {
    action_type: "forge.about",
    scope_required,
    action_target: service.name,
    action_args,
  };
  return { action, request, observed: { findings: describeRequest(request) } };
}

const planOrdinary = (request: ServiceRequest): Plan => ({ ...planPlainCall(request), request });

async function planKnown(forge: Forge, call: ForgeCall): Promise<Plan> {
  if (call.action !== "pr.merge") return planOf(forge, call);
  await checkMayRead(forge, call.repository, call.request);
  return planMerge(forge, call, planOf(forge, call));
}

async function planGraphQl(forge: Forge, sent: ServiceRequest): Promise<Plan> {
  // Loaded only now, so that a gateway without GitHub never pays for it.
  const { readGraphQlCall } = await import("./graphql.ts");
  const call = await readGraphQlCall(forge, { ...sent, service: forGraphQl(forge.service) });
  if ("action" in call) return planKnown(forge, call);
  const { repository, doubt, request } = call;
  const explain = async (): Promise<string[]> => [
    `This query is not a read of one repository: ${doubt}.`,
  ];
  if (doubt) return { ...planOrdinary(request), explain };
  if (!repository) return planAbout(forge, request);
  return planOf(forge, { action: "forge.read", repository, fields: { path: "/graphql" }, request });
}

/** GitHub's links to further pages name a repository by its number. */
async function byName(forge: Forge, request: ServiceRequest): Promise<ServiceRequest> {
  const [, id, rest = ""] = /^\/repositories\/([^/]+)(\/.*)?$/i.exec(request.path.decoded) ?? [];
  if (!id) return request;
  const name = await asHeldRepository(forge, (await ask(forge, `/repositories/${id}`))?.full_name);
  if (!name) throw new Forbidden("No repository in this agent's scope has that number");
  return { ...request, path: encodePath(`/repos/${name}${rest}`) };
}

async function planAny(forge: Forge, sent: ServiceRequest): Promise<Plan> {
  if (Object.keys(readFields(sent.query) ?? {}).some((name) => OTHER_USER.test(name))) {
    throw new Forbidden("A query may not name another user or another token");
  }
  if (/^\/graphql\b/i.test(sent.path.decoded)) {
    if (sent.method === "POST" && sent.path.decoded === "/graphql") return planGraphQl(forge, sent);
    throw new Forbidden("GraphQL is a POST to /graphql");
  }
  const request = await byName(forge, sent);
  // This also refuses what no service may be sent, such as a field that replaces the method.
  const ordinary = planOrdinary(request);
  const path = request.path.decoded;
  if (ABOUT.test(`${request.method} ${path}`)) return planAbout(forge, request);

  const [, name, route = ""] = /^\/repos\/([^/]+\/[^/]+)(\/.*)?$/i.exec(path) ?? [];
  if (!name || name.toLowerCase() === SEARCH) return ordinary;
  const repository = asRepository(name);
  if (!repository) throw new Forbidden("The path does not name a repository as OWNER/NAME");
  const call = await readRestCall(forge, request, repository, route);
  if (call) return planKnown(forge, call);
  await checkMayRead(forge, repository, request);
  return { ...ordinary, observed: { ...ordinary.observed, git: [{ repository }] } };
}

export async function planForgeCall(
  given: Omit<Forge, "service">,
  sent: ServiceRequest,
): Promise<Plan> {
  // A client may put the API's own prefix before a path, or leave it out. Only the API is reached.
  const service = {
    ...sent.service,
    upstream: apiOf(sent.service.kind as ForgeKind, sent.service.upstream),
  };
  const path = encodePath(sent.path.decoded.replace(/^\/api(\/v[13](?=\/)|(?=\/graphql))/, ""));
  const request = { ...sent, service, path };
  try {
    return await planAny({ ...given, service }, request);
  } catch (error) {
    if (!(error instanceof Forbidden)) throw error;
    const ordinary = planOrdinary(request);
    return { ...ordinary, observed: { ...ordinary.observed, forbidden: error.message } };
  }
}
