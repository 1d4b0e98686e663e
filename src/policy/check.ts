/** What is wrong with a policy whose shape is right, and what only looks safe in it. */
import { messageOf } from "../wire/errors.ts";
import { LIMITS } from "../wire/limits.ts";
import type { Policy, Rule } from "../wire/rules.ts";
import { compileExpression } from "./condition.ts";
import { pathsFault } from "./paths.ts";
import { requirementOf } from "./quorum.ts";

export interface Finding {
  path: (string | number)[];
  /** Continues a sentence that starts with the path. */
  problem: string;
}

const FOR_APPROVAL = ["approvals", "reviewerSources", "reviewers", "expiresInSeconds"] as const;
const EXPRESSIONS = [
  ["when", "bool"],
  ["cost", "number"],
] as const;

function* faultsOf(rule: Rule, earlier: Rule[]): Generator<[keyof Rule, string]> {
  if (earlier.some(({ id }) => id === rule.id))
    yield ["id", `repeats "${rule.id}". Ids must differ`];
  for (const key of FOR_APPROVAL) {
    if (rule[key] && rule.effect !== "approval") yield [key, "needs effect: approval"];
  }
  if (rule.shadow && rule.effect === "allow") yield ["shadow", "needs effect: deny or approval"];
  if (rule.effect === "approval" && requirementOf([rule]).sources.length === 0) {
    yield ["reviewerSources", "leaves nobody who could review. Add local, oidc or slack"];
  }
  for (const pattern of [rule.paths ?? []].flat()) {
    const fault = pathsFault(pattern);
    if (fault) yield ["paths", `has a glob that ${fault}`];
  }
  for (const [key, type] of EXPRESSIONS) {
    try {
      if (rule[key]) compileExpression(rule[key], type);
    } catch (error) {
      yield [key, `is not a valid expression: ${messageOf(error)}`];
    }
  }
}

export function findPolicyFaults({ rules }: Policy): Finding[] {
  if (JSON.stringify(rules).length > LIMITS.policyBytes) {
    return [
      { path: ["rules"], problem: `must be at most ${LIMITS.policyBytes} characters of JSON` },
    ];
  }
  return rules.flatMap((rule, index) =>
    [...faultsOf(rule, rules.slice(0, index))].map(([key, problem]) => ({
      path: ["rules", index, key],
      problem,
    })),
  );
}

function* warningsOf(rule: Rule): Generator<string> {
  const { id, effect, description, approvals = 1, reviewers, ...rest } = rule;
  if (effect === "allow" && Object.keys(rest).length === 0) {
    yield "matches every action, and so lifts every guard. Give it an action";
  }
  if (effect !== "approval") return;
  const countsLocal = requirementOf([rule]).sources.includes("local");
  if (countsLocal && (approvals > 1 || reviewers)) {
    yield "counts local reviewers, whose names any admin can make up. Set reviewerSources: [oidc, slack]";
  }
  if (reviewers?.every((entry) => /.@/.test(entry)) && reviewers.length < approvals) {
    yield `needs ${approvals} approvals, but names only ${reviewers.length}`;
  }
}

export function findPolicyWarnings({ rules }: Policy): Finding[] {
  return rules.flatMap((rule, index) =>
    [...warningsOf(rule)].map((problem) => ({
      path: ["rules", index],
      problem: `Rule "${rule.id}" ${problem}`,
    })),
  );
}
