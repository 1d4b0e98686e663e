/** Turns a decision into its answer and its entry. */

import { isoTime } from "../../base/time.ts";
import { toDecimal } from "../../policy/authority/money.ts";
import type { Decision } from "../../policy/decide.ts";
import { claimedTier } from "../../policy/freshness.ts";
import { digest } from "../../proof/canonical.ts";
import { receiptHash } from "../../proof/entry.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import type { Answer, Evaluation } from "../../wire/decisions.ts";
import type { Mode } from "../../wire/fields.ts";
import type { Workload } from "../../wire/identities.ts";
import { settingsOf } from "../change.ts";
import type { Version } from "../tenants/policy.ts";
import type { ActionClaims, DecisionClaims } from "./decision-entry.ts";
import type { Observation } from "./evaluate.ts";
import { describeRefs } from "./pushed-refs.ts";

export interface Circumstances {
  request: Evaluation;
  /** The request as a receipt states it, with the cost that it declared. */
  action: ActionClaims;
  mode: Mode;
  policy: Version;
  approval: Answer["approval"];
  observed: Observation | undefined;
  workload: Workload | undefined;
  milliseconds: number;
}

export function signDecision(
  transaction: Transaction,
  decision: Decision,
  { request, action, mode, policy, approval, observed, workload, milliseconds }: Circumstances,
): Answer {
  const { id: evaluation_id, seq } = transaction.next;
  const { verdict, code, effect, violations, rules, resetsAt } = decision;
  const { effective_verdict } = effect;
  const { agent_id } = request;
  const chain = decision.chain?.map(({ delegation }) => delegation.id) ?? [];
  const human = decision.chain?.[0].delegation.human ?? null;
  const life = 1000 * settingsOf(transaction).permit_ttl_seconds;
  const redeem_by = effective_verdict === "permit" ? isoTime(transaction.now + life) : undefined;
  const cost = toDecimal(decision.cost);

  const claims: DecisionClaims = {
    evaluation_id,
    event_type: `authorization_${request.dry_run ? "dry_run" : verdict}`,
    decision_stage: "gateway_authorization",
    schema_version: "1.0.0",
    verdict,
    reason_code: decision.reasonCode,
    delegation_id: chain[0] ?? null,
    policy_hash: policy.hash,
    policy_version: policy.version || undefined,
    tenant_id: transaction.tenantId,
    agent_id,
    action_type: action.action_type,
    scope_requested_json: action.scope_requested_json,
    target: action.target,
    cost,
    declared_cost: cost === action.cost ? undefined : action.cost,
    args_digest: action.args_digest,
    workflow_id: action.workflow_id,
    via_broker: observed && true,
    metered: observed?.reserve && true,
    refs: describeRefs(observed?.git, decision, policy.document),
    effective_verdict,
    code,
    mode,
    risk: effect.would_have_been_denied ? decision.risk : undefined,
    risk_tier: claimedTier(request) || undefined,
    chain,
    failed_delegation_id: decision.failedId,
    human,
    workload,
    rules: rules.length > 0 ? rules : undefined,
    approval_id: approval?.id,
    approved_by: approval?.approved_by,
    redeem_by,
    receipt_hash: "",
    answer_digest: "",
  };
  claims.receipt_hash = receiptHash(claims);

  const answer: Omit<Answer, "receipt"> = {
    evaluation_id,
    verdict,
    effective_verdict,
    code,
    reason: decision.reason,
    violations: violations.length > 0 ? violations : undefined,
    hint: decision.hint,
    approval,
    rules,
    unevaluated: decision.unevaluated,
    resets_at: resetsAt === undefined ? undefined : isoTime(resetsAt),
    recovery: null,
    freshness: decision.freshness,
    duration_ms: milliseconds,
    agent_id,
    action: {
      type: request.action_type,
      target: request.action_target ?? undefined,
      scope_required: request.scope_required,
    },
    cost,
    mode,
    enforced: effect.enforced,
    mode_effect: effect.mode_effect,
    would_have_been_denied: effect.would_have_been_denied,
    risk: decision.risk,
    dry_run: request.dry_run || undefined,
    chain,
    human,
    redeem_by,
    redeemed: (request.redeem && effective_verdict === "permit") || undefined,
    seq,
    receipt_hash: claims.receipt_hash,
  };
  claims.answer_digest = digest(answer);

  if (request.dry_run) transaction.append("dry_run", claims);
  else transaction.append("decision", claims, { agent_id, verdict, effective_verdict });
  return transaction.withReceipt(answer);
}
