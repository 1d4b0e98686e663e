/** The decision: a pure function of the request, the agent's authority and the time. */
import {
  DECISION_CODES,
  type DecisionCode,
  type Evaluation,
  type Freshness,
  type Verdict,
} from "../wire/decisions.ts";
import { type Mode, splitScopes } from "../wire/fields.ts";
import { findAuthority, type Violation } from "./authority.ts";
import { type Agent, type Chain, findRestricted } from "./chain.ts";
import { judgeFreshness } from "./freshness.ts";
import { FORBIDDEN_SCOPES, GUARDED_ACTIONS, HIGH_RISK_SCOPES } from "./guards.ts";
import { applyMode, type Effect, type Risk, riskOf } from "./modes.ts";
import { costToMicros, type Micros } from "./money.ts";
import { findBanned } from "./scope.ts";

export interface Situation {
  agent: Agent;
  /** The agent's inbound delegations, newest first. */
  chains: Iterable<Chain>;
  mode: Mode;
  maxEvidenceAge: number;
  now: number;
}

export interface Decision {
  verdict: Verdict;
  effect: Effect;
  code: DecisionCode;
  reason: string;
  /** What a receipt gives as its `reason_code`. */
  reasonCode: string | null;
  violations: string[];
  hint?: string;
  risk: Risk;
  freshness: Freshness;
  scopes: string[];
  cost: Micros;
  chain: Chain | null;
  resetsAt?: number;
}

const NEEDS_RULE = "it needs an allow rule or an approval";

/** A denial that comes before the delegation is looked at, and binds in every mode. */
export function findBar(agent: Agent, scopes: string[]): (Violation & { reason: string }) | null {
  if (agent.status === "suspended") {
    return { code: "AGENT_SUSPENDED", text: "agent_suspended", reason: "Agent suspended" };
  }
  const restricted = findRestricted(agent, scopes);
  if (restricted) {
    const reason = `Scope "${restricted}" restricted by posture`;
    return { code: "SCOPE_RESTRICTED", text: "scope_restricted", reason };
  }
  const guarded = findBanned(HIGH_RISK_SCOPES, scopes);
  if (guarded) {
    const reason = `Pre-flight guard: scope "${guarded}" is high-risk, so ${NEEDS_RULE}`;
    return { code: "HIGH_RISK_GUARD", text: "guard_high_risk_unsigned", reason };
  }
  return null;
}

export function decide(request: Evaluation, situation: Situation): Decision {
  const { agent, chains, mode, maxEvidenceAge, now } = situation;
  const scopes = splitScopes(request.scope_required).sort();
  const cost = costToMicros(request.estimated_cost ?? 0);
  const { freshness, violation: stale } = judgeFreshness(request, maxEvidenceAge, now);
  const authority = findAuthority(
    chains,
    { scopes, cost, delegationId: request.delegation_id },
    now,
  );

  const bar = findBar(agent, scopes);
  const found: Violation[] = [];
  if (bar) {
    found.push({ ...bar, binding: true });
  } else {
    const isTier3 = freshness.risk_tier === 3;
    if (stale) found.push({ code: isTier3 ? "RULE_REQUIRED" : "FRESHNESS_REQUIRED", text: stale });
    found.push(...authority.violations);
    if (GUARDED_ACTIONS.test(request.action_type)) {
      const text = `Action "${request.action_type}" is guarded: ${NEEDS_RULE}`;
      found.push({ code: "RULE_REQUIRED", text });
    }
    const forbidden = findBanned(FORBIDDEN_SCOPES[agent.agent_type], scopes);
    if (forbidden && found.length === 0) {
      const text = `Agent type "${agent.agent_type}" is not permitted scope "${forbidden}"`;
      found.push({ code: "AGENT_TYPE_FORBIDDEN", text });
    }
  }

  const violations = found.map(({ text }) => text);
  const verdict = found.length === 0 ? "permit" : "deny";
  const risk = riskOf(scopes, violations);
  const effect = applyMode(
    verdict,
    mode,
    risk,
    found.some(({ binding }) => binding),
  );
  const cause = DECISION_CODES.find((code) => found.some((violation) => violation.code === code));
  const code = cause ?? (effect.enforced ? "EMERGENCY_BLOCK" : "PERMITTED");
  const denial = cause && `Denied: ${violations.join("; ")}`;
  return {
    verdict,
    effect,
    code,
    reason: bar?.reason ?? denial ?? `Permitted: scope "${request.scope_required}" authorized`,
    reasonCode: bar?.text ?? denial ?? null,
    violations,
    hint: HINTS[code],
    risk,
    freshness,
    scopes,
    cost,
    chain: authority.chain,
    resetsAt: bar ? undefined : authority.resetsAt,
  };
}

/** The next step, where the fixed wording of `reason` does not give it. */
const HINTS: Partial<Record<DecisionCode, string>> = {
  DELEGATION_REVOKED: "The delegation for this was revoked. That binds in every mode.",
  GRANTOR_BLOCKED: "An agent up the chain is suspended or restricted. That binds in every mode.",
  DELEGATION_EXPIRED: "The delegation for this has expired. Ask for a new one.",
  RULE_REQUIRED: `This action is guarded: ${NEEDS_RULE}.`,
  FRESHNESS_REQUIRED:
    "Send recent evidence as freshness. The tier comes from action_type before its first colon: read:note is tier 0.",
  EMERGENCY_BLOCK: "The mode is emergency, which blocks every high-risk action.",
};

/** The same explanation, with nothing permitted. */
export function asDryRun(decision: Decision): Decision {
  const effect = { ...decision.effect, effective_verdict: "deny" } as const;
  return { ...decision, effect, code: decision.code === "PERMITTED" ? "DRY_RUN" : decision.code };
}
