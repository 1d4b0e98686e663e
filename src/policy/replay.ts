/**
 * What a draft policy makes of a past decision, as if both had been enforced. Delegations, budgets
 * and postures are taken as they were. Where a fact is missing, the draft is tried with it for the
 * action and against it. If those disagree, the answer is unknown.
 */
import { isoTime } from "../base/time.ts";
import { canonicalize } from "../proof/canonical.ts";
import type { DecisionCode, Evaluation } from "../wire/decisions.ts";
import type { ReplayGroup } from "../wire/replay.ts";
import type { Policy, Rule } from "../wire/rules.ts";
import type { Agent, Chain } from "./authority/chain.ts";
import { costToMicros } from "./authority/money.ts";
import { type Decision, decide, effectOf } from "./decide.ts";
import type { Observed } from "./observed.ts";
import { requirementOf } from "./review/quorum.ts";
import { linkFrom } from "./rules/cases.ts";
import { compileWithGaps, type Gaps, matchingPartOf } from "./rules/hindsight.ts";
import type { Rulebook } from "./rules/rulebook.ts";

type Effect = Rule["effect"];

/** What an entry leaves out. */
export interface Details {
  args: Record<string, unknown>;
  observed: Observed;
}

export interface PastDecision {
  /** Its `action_args` are absent if they were not kept, and its cost is the one that was declared. */
  request: Evaluation;
  observed: Observed | undefined;
  /** Whether its details were kept, so that nothing but its evidence is missing. */
  isWhole: boolean;
  lacksPaths: boolean;
  agent: Agent;
  grantors: string[];
  /** Those of the delegation that served, or that came closest. */
  scopes: string[];
  policy: Policy;
  code: DecisionCode;
  reason: string | null;
  rules: string[];
  hadApproval: boolean;
  cost: number;
}

export type Difference = Pick<ReplayGroup, "rules" | "was" | "would_be" | "note">;

/** No rule lifts these. */
const BEYOND_RULES: DecisionCode[] = [
  "FROZEN",
  "AGENT_SUSPENDED",
  "SCOPE_RESTRICTED",
  "DELEGATION_REVOKED",
  "GRANTOR_BLOCKED",
  "DELEGATION_EXPIRED",
  "NO_DELEGATION",
  "SCOPE_NOT_GRANTED",
  "BUDGET_EXCEEDED",
  "EMERGENCY_BLOCK",
];
/** From the strictest, which is the order in which an entry's `rules` are chosen. */
const EFFECTS: Effect[] = ["deny", "approval", "allow"];

/** An approval rule can restrict an action or lift a guard from it, so both are tried. */
const OTHER_ASSUMPTIONS: Effect[][] = [["deny"], ["approval"], ["approval", "allow"]];

function effectThen({ code, hadApproval }: PastDecision): Effect {
  if (code === "REQUIRE_APPROVAL" || hadApproval) return "approval";
  return code === "PERMITTED" ? "allow" : "deny";
}

/** A denial by a rule comes first in the code, so only the reason tells of these two. */
const lackedBudget = ({ reason }: PastDecision): boolean =>
  / exceeds remaining budget \$/.test(reason ?? "");
const lackedPrice = ({ reason }: PastDecision): boolean =>
  /cost could not be worked out|cannot be metered/.test(reason ?? "");

/** Whether a door refused it for what it saw, such as a secret in a push, and not only for a rule. */
function wasStoppedByDoor({ code, observed, reason }: PastDecision): boolean {
  const isOfRules = /^Denied: (Forbidden by|The changed paths are unknown|No reviewer source)/;
  const text = reason ?? "";
  return code === "DENIED" && !!observed && (!isOfRules.test(text) || /adds a secret: /.test(text));
}

/** The rules that a replay could not answer. */
interface Open {
  assumed: Set<string>;
  unpriced: Set<string>;
}

/** What a replay needs to know of a policy that was once in force. */
interface Earlier {
  byMatching: Map<string, Rule[]>;
  byId: Map<string, Rule>;
  hasSamePrices: boolean;
}

function pricesOf({ rules }: Policy): string {
  return canonicalize(
    rules.flatMap((rule) => (rule.cost ? [[matchingPartOf(rule), rule.cost]] : [])).sort(),
  );
}

export class Replay {
  readonly #rulebook: Rulebook;
  readonly #prices: string;
  readonly #allowedSecrets: string;
  readonly #matching: Map<Rule, string>;
  readonly #earlier = new WeakMap<Policy, Earlier>();
  #gaps: Gaps | undefined;

  constructor(draft: Policy) {
    this.#rulebook = compileWithGaps(draft, () => this.#gaps as Gaps);
    this.#prices = pricesOf(draft);
    this.#allowedSecrets = `${draft.allowSecrets ?? ""}`;
    this.#matching = new Map(draft.rules.map((rule) => [rule, matchingPartOf(rule)]));
  }

  /** Null if the draft surely changes nothing. */
  compare(past: PastDecision): Difference | null {
    if (BEYOND_RULES.includes(past.code) || lackedBudget(past)) return null;
    const was = effectThen(past);
    if (!past.isWhole && wasStoppedByDoor(past)) {
      if (`${past.policy.allowSecrets ?? ""}` === this.#allowedSecrets) return null;
      return { rules: [], was, would_be: "unknown", note: "what the door saw was not kept" };
    }
    const open: Open = { assumed: new Set(), unpriced: new Set() };
    const best = this.#decide(past, ["allow"], open);
    const [would_be, note] = [effectOf(best), this.#describe(past, best)];
    const differs = (matching: Effect[]): boolean => {
      const other = this.#decide(past, matching, open);
      return effectOf(other) !== would_be || this.#describe(past, other) !== note;
    };
    const isOpen = differs([]) || (open.assumed.size > 0 && OTHER_ASSUMPTIONS.some(differs));
    if (isOpen || open.unpriced.size > 0) {
      const rules = [...new Set([...open.assumed, ...open.unpriced])];
      const lacking = past.request.action_args ? "the paths were" : "the arguments were";
      const why = `${rules[0] ? lacking : "the evidence was"} not kept`;
      return { rules: rules[0] ? rules : past.rules, was, would_be: "unknown", note: why };
    }
    if (would_be === was && !note) return null;
    // Where a rule was taken away, no rule of the draft explains the change.
    const isLooser = EFFECTS.indexOf(would_be) > EFFECTS.indexOf(was);
    const [now, then] = [best.rules, past.rules];
    const rules = (isLooser ? [then, now] : [now, then]).find((ids) => ids[0]) ?? [];
    return { rules, was, would_be, note: note ?? null };
  }

  #earlierOf(policy: Policy): Earlier {
    const earlier = this.#earlier.get(policy) ?? {
      byMatching: Map.groupBy(policy.rules, matchingPartOf),
      byId: new Map(policy.rules.map((rule) => [rule.id, rule])),
      hasSamePrices: pricesOf(policy) === this.#prices,
    };
    this.#earlier.set(policy, earlier);
    return earlier;
  }

  /** What differs although the effect does not. */
  #describe(past: PastDecision, decision: Decision): string | undefined {
    const effect = effectOf(decision);
    if (effect === "deny" || effect !== effectThen(past)) return undefined;
    const more = decision.cost - costToMicros(past.cost);
    if (more !== 0) return more > 0 ? "it would cost more" : "it would cost less";
    if (!decision.approval) return undefined;
    const { byId } = this.#earlierOf(past.policy);
    const asked = requirementOf(past.rules.flatMap((id) => byId.get(id) ?? []));
    const [then, now] = [asked, decision.approval.requirement].map(
      ({ required, sources, reviewers }) => canonicalize([required, sources, reviewers]),
    );
    return then === now ? undefined : "it would need other approvals";
  }

  /** An entry lists the matching rules of the strictest effect, so no stricter rule matched. */
  #recall(past: PastDecision, rule: Rule): boolean | undefined {
    const { byMatching, byId, hasSamePrices } = this.#earlierOf(past.policy);
    if (!hasSamePrices && /\bcost\b/.test(rule.when ?? "")) return undefined;
    const alike = byMatching.get(this.#matching.get(rule) ?? "") ?? [];
    if (lackedPrice(past)) return undefined;
    if (alike.some(({ id }) => past.rules.includes(id))) return true;
    const listed = EFFECTS.indexOf(byId.get(past.rules[0] ?? "")?.effect ?? "allow");
    const wouldBeListed = ({ effect, shadow }: Rule): boolean =>
      EFFECTS.indexOf(effect) <= listed && (!shadow || effectThen(past) === "allow");
    return alike.some(wouldBeListed) ? false : undefined;
  }

  /** Rules that cannot be answered count as matching if their effect is among `matching`. */
  #decide(past: PastDecision, matching: Effect[], open: Open): Decision {
    const { request, observed, agent, code } = past;
    const lacksArgs = !request.action_args;
    this.#gaps = {
      args: lacksArgs,
      paths: past.lacksPaths,
      claimedGit: lacksArgs && !observed,
      unpriced: open.unpriced,
      recall: (rule) => this.#recall(past, rule),
      assume({ id, effect }) {
        open.assumed.add(id);
        return matching.includes(effect);
      },
    };
    // The same prices give the same cost, or fail in the same way. A guard's denial hides which.
    const keepsCost = this.#earlierOf(past.policy).hasSamePrices && code !== "HIGH_RISK_GUARD";
    const prices = keepsCost ? [] : this.#rulebook.prices;
    const needsPrice = lackedPrice(past);
    const seen = keepsCost && (observed || needsPrice) ? { ...observed, needsPrice } : observed;

    // Evidence is not kept, but a decision that no rule made shows whether it sufficed.
    const shown = past.rules[0]
      ? undefined
      : { PERMITTED: true, FRESHNESS_REQUIRED: false }[code as string];
    const freshness = {
      type: (shown ?? matching.includes("allow")) ? "static" : "rotating",
      validAt: isoTime(0),
    };
    const [grantor = agent.agent_id, ...above] = past.grantors;
    const chain: Chain = [linkFrom(grantor, past.scopes), ...above.map((id) => linkFrom(id))];
    return decide(
      { ...request, freshness, estimated_cost: keepsCost ? past.cost : request.estimated_cost },
      {
        agent,
        chains: () => [chain],
        rulebook: { ...this.#rulebook, prices },
        observed: seen,
        mode: "enforce",
        maxEvidenceAge: 1,
        now: 0,
      },
    );
  }
}
