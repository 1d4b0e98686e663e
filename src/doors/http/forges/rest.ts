/** Which action each REST route of a repository is, on GitHub and on Gitea. Any other is an ordinary call. */
import { ApiError } from "../../../wire/api-error.ts";
import { isObject } from "../../../wire/json.ts";
import { foldCase, readAsJson } from "../body.ts";
import type { ServiceRequest } from "../call.ts";
import type { Json } from "../json.ts";
import { readFields } from "../path.ts";
import { ask, Forbidden, type Forge, type ForgeCall, withJson } from "./forge.ts";

/**
 * What follows `/repos/OWNER/NAME`. Left out are hooks, keys, secrets, variables and runners, some of
 * which give out tokens; and forks, or a comparison with one, which are other repositories.
 */
const READS = [
  /^\/?$/,
  /^\/(commits|statuses|check-runs|check-suites|branches|tags|labels|milestones|releases)(\/|$)/,
  /^\/(contents|raw|readme|languages|assignees|git\/(refs?|matching-refs|trees|blobs|commits|tags))(\/|$)/,
  /^\/actions\/(runs|jobs|workflows|tasks)(\/|$)/,
  /^\/(pulls|compare)(\/[^:]*)?$/,
  // A timeline and a list of dependencies show issues of other repositories.
  /^\/issues(\/comments(\/\d+)?|\/\d+(\/(comments|labels|reactions))?)?$/,
];

interface Write {
  /** The method and the path. `$1` is the number of the pull request or issue. */
  route: RegExp;
  action: string;
  /** If these fields make it something else, it is an ordinary call. */
  unless?(fields: Json): unknown;
}

const WRITES: Write[] = [
  { route: /^POST \/pulls$/, action: "pr.create" },
  // A new base would send a merge that waits, or that is allowed, to another branch.
  { route: /^PATCH \/pulls\/(\d+)$/, action: "pr.update", unless: ({ base }) => base },
  { route: /^POST \/pulls\/(\d+)\/requested_reviewers$/, action: "pr.update" },
  { route: /^POST \/pulls\/(\d+)\/comments(\/\d+\/replies)?$/, action: "pr.comment" },
  {
    route: /^POST \/pulls\/(\d+)\/reviews$/,
    action: "pr.comment",
    unless: ({ event }) => event !== "COMMENT",
  },
  { route: /^(?:POST|PUT) \/pulls\/(\d+)\/merge\/?$/i, action: "pr.merge" },
  { route: /^POST \/issues$/, action: "issue.create" },
  { route: /^POST \/issues\/(\d+)\/comments$/, action: "issue.comment" },
];

/** It is read as JSON whatever its label, as GitHub does, and is sent labelled so. */
function readObject({ body, query }: ServiceRequest): Json {
  const { value, doubt } = readAsJson(body);
  if (isObject(value) && !query) return value;
  const problem = doubt ?? (query ? "it has a query" : "the body is not an object");
  throw new ApiError("INVALID_REQUEST", `Send this call's fields as one JSON object: ${problem}.`);
}

function asMerge({ service }: Forge, call: ForgeCall, body: Json): ForgeCall {
  // The field in which a merge names the head that it requires.
  const headField = service.kind === "gitea" ? "head_commit_id" : "sha";
  const { [headField]: head, merge_when_checks_succeed: auto, ...fields } = call.fields;
  if (fields.force_merge)
    throw new Forbidden("force_merge would pass over the branch's protection");
  if (fields.do === "manually-merged")
    throw new Forbidden("A merge cannot be marked as done by hand");
  const kept = Object.entries(body).filter(([name]) => Object.hasOwn(fields, foldCase(name)));
  return {
    ...call,
    fields: { ...fields, head: head || undefined, auto: Boolean(auto) },
    onlyAt: (id) => withJson(call.request, { ...Object.fromEntries(kept), [headField]: id }),
  };
}

/** `route` is what follows the repository's name in the path. */
export async function readRestCall(
  forge: Forge,
  request: ServiceRequest,
  repository: string,
  route: string,
): Promise<ForgeCall | undefined> {
  const { method } = request;
  if (method === "GET" || method === "HEAD") {
    if (!READS.some((read) => read.test(route))) return undefined;
    const fields = { path: route, query: readFields(request.query) };
    return { action: "forge.read", repository, fields, request };
  }

  // Gitea reads `+7` as 7, so a merge could pass for an ordinary call.
  if (/^\/pulls\/\+/i.test(route)) throw new Forbidden("Write a pull request's number in digits");
  const write = WRITES.find((one) => one.route.test(`${method} ${route}`));
  if (!write) return undefined;
  const body = readObject(request);
  // Gitea reads a field's name in any case, so rules get each in lower case.
  const folded = Object.fromEntries(Object.entries(body).map(([name, it]) => [foldCase(name), it]));
  if (write.unless?.(folded)) return undefined;
  const [, digits] = write.route.exec(`${method} ${route}`) ?? [];
  const fields = { ...folded, number: digits && Number(digits) };
  const call = { action: write.action, repository, fields, request: withJson(request, body) };

  if (call.action === "pr.merge") return asMerge(forge, call, body);
  if (call.action !== "issue.comment") return call;
  // Issues and pull requests share their numbers and this route.
  const issue = await ask(forge, `/repos/${repository}/issues/${digits}`);
  return issue?.pull_request ? { ...call, action: "pr.comment" } : call;
}
