/**
 * Which action a call to GitHub's GraphQL API is. Upstream gets the document as it was parsed here,
 * printed again, so that no difference between two parsers can hide a field.
 */
import {
  type FieldNode,
  type OperationDefinitionNode,
  parse,
  print,
  valueFromASTUntyped,
} from "graphql";
import { messageOf } from "../../../base/errors.ts";
import { ApiError } from "../../../wire/api-error.ts";
import { isObject } from "../../../wire/json.ts";
import { readAsJson } from "../body.ts";
import type { ServiceRequest } from "../call.ts";
import { at, type Json } from "../json.ts";
import {
  asHeldRepository,
  ask,
  asRepository,
  Forbidden,
  type Forge,
  type ForgeCall,
  withJson,
} from "./forge.ts";
import { type Fragments, fieldsIn, findStray, type Place } from "./graphql-fields.ts";

const MOST_TOKENS = 3000;
/** These say nothing about any repository. */
const ABOUT = ["__schema", "__type", "__typename", "rateLimit"];
const ROOTS = new Map<string, Place>([
  ["repository", "inside"],
  ["node", "inside"],
  ["viewer", "outside"],
  ["user", "outside"],
]);

interface Mutation {
  action: string;
  /** The input's field that holds the id of what it changes. */
  subject: string;
  /** Its other fields, each with REST's name for it if that differs. */
  fields: string;
}

const MERGING =
  "expectedHeadOid:head mergeMethod:merge_method commitHeadline:commit_title commitBody:commit_message authorEmail";
const REVIEWERS = "userIds teamIds botIds userLogins teamSlugs botLogins union";

/** What `gh pr create`, `comment` and `merge` send. */
const MUTATIONS: Record<string, Mutation> = {
  createPullRequest: {
    action: "pr.create",
    subject: "repositoryId",
    fields:
      "title body draft baseRefName:base headRefName:head maintainerCanModify:maintainer_can_modify",
  },
  updatePullRequest: {
    action: "pr.update",
    subject: "pullRequestId",
    fields: "title body assigneeIds labelIds milestoneId",
  },
  requestReviews: { action: "pr.update", subject: "pullRequestId", fields: REVIEWERS },
  requestReviewsByLogin: { action: "pr.update", subject: "pullRequestId", fields: REVIEWERS },
  addComment: { action: "pr.comment", subject: "subjectId", fields: "body" },
  mergePullRequest: { action: "pr.merge", subject: "pullRequestId", fields: MERGING },
  enablePullRequestAutoMerge: { action: "pr.merge", subject: "pullRequestId", fields: MERGING },
};

const WHERE_IS = `query($id: ID!) { node(id: $id) { __typename ... on Repository { nameWithOwner }
  ... on PullRequest { number repository { nameWithOwner } }
  ... on Issue { number repository { nameWithOwner } } } }`;

interface Node {
  type: unknown;
  repository: string | undefined;
  number: unknown;
}

/** An id says nothing by itself, so the forge is asked whose it is. */
async function findNode(forge: Forge, id: unknown): Promise<Node> {
  const answer =
    typeof id === "string" &&
    (await ask(forge, "/graphql", { query: WHERE_IS, variables: { id } }));
  const node = at(answer, "data", "node");
  const repository = await asHeldRepository(
    forge,
    at(at(node, "repository") ?? node, "nameWithOwner"),
  );
  return { type: at(node, "__typename"), repository, number: at(node, "number") };
}

interface Operation {
  definition: OperationDefinitionNode;
  fragments: Fragments;
  variables: Json;
  text: string;
}

function readOperation(request: ServiceRequest): Operation {
  const invalid = (problem: string): ApiError =>
    new ApiError("INVALID_REQUEST", `This is not one GraphQL operation as JSON: ${problem}`);
  const { value, doubt } = readAsJson(request.body);
  const [query, variables] = [at(value, "query"), at(value, "variables") ?? {}];
  if (typeof query !== "string" || !isObject(variables)) {
    throw invalid(`${doubt ?? "query must be a text, and variables an object"}.`);
  }
  let document: ReturnType<typeof parse>;
  try {
    document = parse(query, { maxTokens: MOST_TOKENS, noLocation: true });
  } catch (error) {
    throw invalid(messageOf(error).slice(0, 200));
  }
  const { definitions } = document;
  const fragments: Fragments = new Map(
    definitions.flatMap((one) =>
      one.kind === "FragmentDefinition" ? [[one.name.value, one]] : [],
    ),
  );
  const definition = definitions.find((one) => one.kind === "OperationDefinition");
  if (!definition || definitions.length !== fragments.size + 1) {
    throw invalid("send one operation, with fragments whose names differ.");
  }
  return { definition, fragments, variables, text: print(document) };
}

/** An argument that is given twice has no value. */
function argumentOf(field: FieldNode, name: string, variables: Json): unknown {
  const given = field.arguments?.filter((one) => one.name.value === name) ?? [];
  return given[0] && given.length === 1
    ? valueFromASTUntyped(given[0].value, variables)
    : undefined;
}

async function readMutation(
  forge: Forge,
  request: ServiceRequest,
  operation: Operation,
): Promise<ForgeCall> {
  const [field, ...others] = operation.definition.selectionSet.selections;
  if (field?.kind !== "Field" || others[0])
    throw new Forbidden("A call may make only one mutation");
  const name = field.name.value;
  const mutation = Object.hasOwn(MUTATIONS, name) ? MUTATIONS[name] : undefined;
  if (!mutation)
    throw new Forbidden(`The only mutations that pass are ${Object.keys(MUTATIONS).join(", ")}`);

  const input = { ...(argumentOf(field, "input", operation.variables) as Json) };
  const { [mutation.subject]: id, clientMutationId, ...given } = input;
  const known = new Map(
    mutation.fields.split(" ").map((one) => [one.split(":")[0], one.split(":").at(-1)]),
  );
  if (!Object.keys(given).every((one) => known.has(one))) {
    throw new Forbidden(`${name} may set only ${[...known.keys()].join(", ")}`);
  }
  if (!field.selectionSet || findStray(field, "inside", new Map())) {
    throw new Forbidden("The mutation asks for fields that may lead to another repository");
  }
  const { type, repository, number } = await findNode(forge, id);
  if (!repository)
    throw new Forbidden(`${mutation.subject} is nothing in a repository of this agent's scope`);

  const [alias, selection] = [field.alias?.value ?? name, print(field.selectionSet)];
  const sending = (sent: string, fields: Json): ServiceRequest => {
    const inputType = `${sent[0]?.toUpperCase()}${sent.slice(1)}Input!`;
    const query = `mutation($input: ${inputType}) { ${alias}: ${sent}(input: $input) ${selection} }`;
    return withJson(request, { query, variables: { input: fields } });
  };
  const fields = Object.fromEntries(
    Object.entries(given).map(([one, value]) => [known.get(one), value]),
  );
  const action = name === "addComment" && type === "Issue" ? "issue.comment" : mutation.action;
  const call = { action, repository, fields: { ...fields, number }, request: sending(name, input) };
  if (action !== "pr.merge") return call;
  return {
    ...call,
    fields: { ...call.fields, auto: name !== "mergePullRequest" },
    onlyAt: (expectedHeadOid) => sending("mergePullRequest", { ...input, expectedHeadOid }),
  };
}

/**
 * A query reads one `repository`, or `doubt` says why that is not certain. With neither, it is only
 * about the forge.
 */
export interface Query {
  repository?: string;
  doubt?: string;
  request: ServiceRequest;
}

async function locate(forge: Forge, operation: Operation): Promise<Omit<Query, "request">> {
  const { definition, fragments, variables } = operation;
  const roots = fieldsIn(definition.selectionSet, fragments);
  if (!roots) return { doubt: "a fragment is missing" };
  const [named, ids] = [new Set<string | undefined>(), new Set<unknown>()];
  for (const root of roots.filter(({ name }) => !ABOUT.includes(name.value))) {
    const name = root.name.value;
    const place = ROOTS.get(name);
    const stray = place ? findStray(root, place, fragments) : name;
    if (stray) return { doubt: `the field ${stray.slice(0, 100)} may lead to another` };
    const [id, ...parts] = ["id", "owner", "name"].map((one) => argumentOf(root, one, variables));
    if (name === "node") ids.add(id);
    if (name !== "repository") continue;
    named.add(
      parts.every((part) => typeof part === "string") ? asRepository(parts.join("/")) : undefined,
    );
  }
  if (ids.size === 1) named.add((await findNode(forge, [...ids][0])).repository);
  if (ids.size > 1 || named.size > 1) return { doubt: "it names more than one" };
  return named.has(undefined)
    ? { doubt: "it names none in this agent's scope" }
    : { repository: [...named][0] };
}

export async function readGraphQlCall(
  forge: Forge,
  sent: ServiceRequest,
): Promise<ForgeCall | Query> {
  const operation = readOperation(sent);
  if (operation.definition.operation !== "query") return readMutation(forge, sent, operation);
  const request = withJson(sent, { query: operation.text, variables: operation.variables });
  return { ...(await locate(forge, operation)), request };
}
