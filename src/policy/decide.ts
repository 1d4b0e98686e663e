/**
 * The decision: a pure function of the request, the agent's authority, the rules and the time.
 * Its six steps are those of "How an action is decided" in docs/reference/delegations.md.
 */
import type { Answer, DecisionCode, Evaluation, Freshness, Verdict } from "../wire/decisions.ts";
import { type Mode, splitScopes } from "../wire/fields.ts";
import type { Rule } from "../wire/rules.ts";
import type { Agent, Chain } from "./authority/chain.ts";
import { type Authority, findAuthority } from "./authority/choose.ts";
import { costToMicros, type Micros, toDecimal } from "./authority/money.ts";
import { conclude } from "./conclude.ts";
import { judgeFreshness } from "./freshness.ts";
import { findGuard } from "./guards.ts";
import type { Effect, Risk } from "./modes.ts";
import { factsOf, type Observed } from "./observed.ts";
import type { Requirement } from "./review/quorum.ts";
import { type Facts, judge, type Price, price, type Rulebook } from "./rules/rulebook.ts";
import * as violations from "./violations.ts";

export interface Situation {
  agent: Agent;
  /** Gives the agent's inbound delegations, newest first. */
  chains(): Iterable<Chain>;
  rulebook: Rulebook;
  /** Set only by a door in the gateway. A denial of what it saw binds in every mode. */
  observed?: Observed;
  mode: Mode;
  frozen?: boolean;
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
  /** The ids of the rules that decided. */
  rules: string[];
  unevaluated: Answer["unevaluated"];
  cost: Micros;
  chain: Chain | null;
  resetsAt?: number;
  /** The delegation whose end, or whose grantor's posture, is a cause of the denial. */
  failedId?: string;
  /** Set if only people's approval is lacking: whose it must be, and the decision with it. */
  approval?: { requirement: Requirement; granted: Decision };
}

export function decide(request: Evaluation, situation: Situation): Decision {
  const { agent, rulebook, maxEvidenceAge, now } = situation;
  const scopes = splitScopes(request.scope_required).sort();

  // 1. A frozen tenant, a suspended agent and a restricted scope are denied, whatever follows.
  const stopped = violations.freeze(situation.frozen) ?? violations.posture(agent, scopes);

  // 2. The newest live delegation whose scope and budget both suffice serves.
  const { authority, facts, priced } = findPricedAuthority(request, scopes, situation);

  // 3. Rules deny, ask people or allow. Commits that add a secret are denied.
  const ruling = judge(rulebook, facts, priced.cost);
  const secrets = violations.secrets(facts, rulebook, ruling);

  // 4. Without an allow rule or an approval, the guards apply and freshness is judged.
  const evidence = judgeFreshness(request, maxEvidenceAge, now);
  const guard = findGuard(facts, ruling, evidence);

  // 5. Scopes that the agent's type bars are denied.
  const barred = violations.agentType(agent, scopes);

  // 6. The mode turns the verdict into the effective verdict, which callers obey.
  const { freshness } = evidence;
  const found = { stopped, authority, priced, ruling, secrets, guard, barred, freshness, scopes };
  return conclude(request, found, situation);
}

/**
 * The chain and the cost depend on each other: the cost decides which budget suffices, and a rule
 * can price by who is in the chain. So the search repeats until the cost stops rising.
 */
function findPricedAuthority(
  request: Evaluation,
  scopes: string[],
  { chains, rulebook, observed, now }: Situation,
): { authority: Authority; facts: Facts; priced: Price } {
  const described = factsOf(request, scopes, observed);
  const declared = toDecimal(costToMicros(request.estimated_cost ?? 0));
  for (let cost = declared; ; ) {
    const need = { scopes, cost: costToMicros(cost), delegationId: request.delegation_id };
    const authority = findAuthority(chains(), need, now);
    const grantors = authority.chain?.map(({ grantor }) => grantor.agent_id) ?? [];
    const facts = { ...described, agents: [request.agent_id, ...grantors] };
    const priced = price(rulebook, facts, declared);
    if (priced.cost <= cost) return { authority, facts, priced: { ...priced, cost } };
    cost = priced.cost;
  }
}

/** The same explanation, with nothing permitted and nobody asked. */
export function asDryRun({ approval, ...decision }: Decision): Decision {
  const effect = { ...decision.effect, effective_verdict: "deny" } as const;
  return { ...decision, effect, code: decision.code === "PERMITTED" ? "DRY_RUN" : decision.code };
}

/** The decision in the words of a rule. */
export function effectOf({ verdict, approval }: Decision): Rule["effect"] {
  return verdict === "permit" ? "allow" : approval ? "approval" : "deny";
}
