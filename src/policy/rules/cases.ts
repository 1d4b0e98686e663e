/** Runs a policy's own tests through the real decision: in enforce mode, with no limit of scope or spend. */
import type { Case } from "../../wire/policy-file.ts";
import { gitScope } from "../../wire/repositories.ts";
import type { Agent, Chain, Link } from "../authority/chain.ts";
import { toDecimal } from "../authority/money.ts";
import { type Decision, decide, effectOf } from "../decide.ts";
import { claimedPart } from "./git.ts";
import type { Rulebook } from "./rulebook.ts";

function agentNamed(agent_id: string): Agent {
  return { agent_id, status: "active", agent_type: "general", restricted_scopes: [] };
}

export function linkFrom(grantor: string, scope = ["*"]): Link {
  const unlimited = {
    spend_limit: null,
    spend_period: null,
    period_start: 0,
    spend_used: 0,
    spend_overrun: 0,
    other_periods: [],
  };
  const lasting = { human: null, expires_at: null, revoked_at: null };
  const delegation = { id: "test", scope, depth: 0, max_depth: 0, ...unlimited, ...lasting };
  return { delegation, grantor: agentNamed(grantor) };
}

/** The scope that the action's own door would ask for. */
function scopeAtDoor(action: string, repository: unknown): string {
  if (/^(tool|mcp):/.test(action)) return action;
  const [, door, service] = /^(http|model):([^:]+)/.exec(action) ?? [];
  if (door) return `${door === "http" ? "service" : "models"}:${service}`;
  if (/^(forge|pr|issue)\./.test(action)) return "forge:any:any:any";
  if (action !== "git.read" && action !== "git.push") return "any";
  const access = action === "git.read" ? "read" : "push";
  return gitScope(access, typeof repository === "string" ? repository : "any/any");
}

function decideCase(rulebook: Rulebook, test: Case): Decision {
  const { agent, action, args, repository, ref, operation = ref && "update" } = test;
  const { paths = ref ? [] : undefined } = test;
  const [grantor = agent, ...others] = test.grantors;
  const chain: Chain = [linkFrom(grantor), ...others.map((other) => linkFrom(other))];
  const seen = Object.entries({ repository, ref, operation, paths }).filter(
    ([, fact]) => fact !== undefined,
  );
  const part = { ...claimedPart(action, args ?? {}), ...Object.fromEntries(seen) };
  return decide(
    {
      agent_id: agent,
      action_type: action,
      scope_required: test.scope ?? scopeAtDoor(action, part.repository),
      action_target: test.target,
      action_args: args,
      estimated_cost: test.cost,
    },
    {
      agent: agentNamed(agent),
      chains: () => [chain],
      rulebook,
      observed: { git: [part] },
      mode: "enforce",
      maxEvidenceAge: 1,
      now: 0,
    },
  );
}

/** How the decision differs from what the case expects; or null if it passes. */
export function runCase(rulebook: Rulebook, test: Case): string | null {
  const decision = decideCase(rulebook, test);
  const { approval, rules, cost, reason } = decision;
  const listed = (ids: string[]): string => `rules [${ids.toSorted().join(", ")}]`;
  const pairs = [
    [test.expect, effectOf(decision)],
    [test.rules && listed(test.rules), listed(rules)],
    [
      test.approvals && `${test.approvals} approvals`,
      `${approval?.requirement.required ?? 0} approvals`,
    ],
    [
      test.charged === undefined ? undefined : `a charge of ${test.charged}`,
      `a charge of ${toDecimal(cost)}`,
    ],
  ];
  const [expected, got] = pairs.find(([one, other]) => one && one !== other) ?? [];
  return expected ? `expected ${expected}, and got ${got} (${reason})` : null;
}
