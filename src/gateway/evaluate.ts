/** Decides an action, charges its chain and signs the receipt, all in one commit. */
import { charge } from "../policy/budget.ts";
import { asDryRun, type Decision, decide } from "../policy/decide.ts";
import { digest } from "../proof/canonical.ts";
import { receiptHash } from "../proof/entry.ts";
import { BY, type Need } from "../store/lookups.ts";
import type { Transaction } from "../store/transaction.ts";
import { ApiError } from "../wire/api-error.ts";
import type { Answer, Evaluation } from "../wire/decisions.ts";
import type { Mode } from "../wire/fields.ts";
import { isoTime } from "../wire/time.ts";
import { activeAgent } from "./agents.ts";
import { checkActsFor } from "./caller.ts";
import { inboundChains, updateSpend } from "./chains.ts";
import { type Call, change, settingsOf } from "./change.ts";
import { activeMode, modeNeeds } from "./modes.ts";
import { type DecisionClaims, describeAction } from "./permit.ts";

const POLICY_HASH = digest({ rules: [] });

export function evaluate(call: Call, request: Evaluation): Promise<Answer> {
  const started = performance.now();
  const { agent_id, workflow_id, delegation_id } = request;
  const needs: Need[] = [[BY.agent, agent_id], [BY.delegatee, agent_id], ...modeNeeds(workflow_id)];

  return change(call, needs, (transaction) => {
    const { now } = transaction;
    checkActsFor(call.caller, agent_id);
    const agent = activeAgent(transaction, agent_id);
    if (
      delegation_id &&
      transaction.one(BY.delegation, delegation_id)?.child_agent_id !== agent_id
    ) {
      const message = `Agent "${agent_id}" holds no delegation "${delegation_id}"`;
      throw new ApiError("DELEGATION_NOT_FOUND", message);
    }
    const mode = activeMode(transaction, workflow_id, call.caller.role === "agent");
    const real = decide(request, {
      agent,
      chains: inboundChains(transaction, agent_id),
      mode,
      maxEvidenceAge: settingsOf(transaction).max_evidence_age_seconds,
      now,
    });
    const decision = request.dry_run ? asDryRun(real) : real;

    const { chain, cost, code } = decision;
    if (code === "PERMITTED" && chain && cost > 0) {
      updateSpend(transaction, chain, (delegation) => charge(delegation, cost, now));
    }
    return sign(transaction, request, decision, mode, Math.round(performance.now() - started));
  });
}

function sign(
  transaction: Transaction,
  request: Evaluation,
  decision: Decision,
  mode: Mode,
  duration_ms: number,
): Answer {
  const { id: evaluation_id, seq } = transaction.next;
  const { verdict, code, effect, violations, resetsAt } = decision;
  const { effective_verdict } = effect;
  const { agent_id } = request;
  const chain = decision.chain?.map(({ delegation }) => delegation.id) ?? [];
  const human = decision.chain?.[0].delegation.human ?? null;
  const life = 1000 * settingsOf(transaction).permit_ttl_seconds;
  const redeem_by = effective_verdict === "permit" ? isoTime(transaction.now + life) : undefined;

  const stated = {
    evaluation_id,
    event_type: `authorization_${request.dry_run ? "dry_run" : verdict}`,
    decision_stage: "gateway_authorization",
    schema_version: "1.0.0",
    verdict,
    reason_code: decision.reasonCode,
    delegation_id: chain[0] ?? null,
    policy_hash: POLICY_HASH,
    tenant_id: transaction.tenantId,
    ...describeAction(request),
  };
  const receipt_hash = receiptHash(stated);
  const answer: Omit<Answer, "receipt"> = {
    evaluation_id,
    verdict,
    effective_verdict,
    code,
    reason: decision.reason,
    violations: violations.length > 0 ? violations : undefined,
    hint: decision.hint,
    resets_at: resetsAt === undefined ? undefined : isoTime(resetsAt),
    recovery: null,
    freshness: decision.freshness,
    duration_ms,
    agent_id,
    action: {
      type: request.action_type,
      target: request.action_target ?? undefined,
      scope_required: request.scope_required,
    },
    mode,
    enforced: effect.enforced,
    mode_effect: effect.mode_effect,
    would_have_been_denied: effect.would_have_been_denied,
    risk: decision.risk,
    dry_run: request.dry_run || undefined,
    chain,
    human,
    redeem_by,
    seq,
    receipt_hash,
  };
  const claims: DecisionClaims = {
    ...stated,
    receipt_hash,
    effective_verdict,
    code,
    mode,
    chain,
    human,
    redeem_by,
    answer_digest: digest(answer),
  };
  const receipt = request.dry_run
    ? transaction.append("dry_run", claims)
    : transaction.append("decision", claims, { agent_id, verdict, effective_verdict });
  return { ...answer, receipt };
}
