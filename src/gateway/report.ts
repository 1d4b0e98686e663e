/**
 * Records what came of a permit, and settles its cost. The agent may report once, and can only
 * raise the charge. A gate or an admin may report once, and has the last word.
 */
import { settle } from "../policy/budget.ts";
import { costToMicros, toDecimal } from "../policy/money.ts";
import { digest } from "../proof/canonical.ts";
import { claimsOf } from "../proof/jws.ts";
import { BY } from "../store/lookups.ts";
import type { Transaction } from "../store/transaction.ts";
import { ApiError } from "../wire/api-error.ts";
import type { Input, Output } from "../wire/routes.ts";
import { chainOf, updateSpend } from "./chains.ts";
import { type Call, change } from "./change.ts";
import { findPermit, permitNeeds } from "./permit.ts";

/** `witnessed` are claims for the entry, about an action that the git broker carried out itself. */
export function reportOutcome(
  call: Call,
  input: Input<"reportOutcome">,
  witnessed?: object,
): Promise<Output<"reportOutcome">> {
  const { evaluation_id, status, actual_cost = null } = input;
  const byAgent = call.caller.role === "agent" && !witnessed;
  const kind = byAgent ? "outcome.claimed" : "outcome";
  const result_digest = input.result === undefined ? null : digest(input.result);

  const run = (transaction: Transaction): Output<"reportOutcome"> => {
    const permit = findPermit(transaction, call.caller, evaluation_id);
    const steps = transaction.all(BY.permit, evaluation_id);
    if (steps.some((step) => step.kind === kind || step.kind === "outcome")) {
      const message = `The outcome of evaluation "${evaluation_id}" is already recorded`;
      throw new ApiError("OUTCOME_RECORDED", message);
    }

    // A denial that a mode let through was never charged, and so has nothing to settle.
    const chargedTo = permit.verdict === "permit" ? permit.delegation_id : null;
    const estimate = chargedTo ? costToMicros(permit.cost) : 0;
    const claim = steps.find((step) => step.kind === "outcome.claimed");
    const charged = claim
      ? costToMicros(claimsOf<{ settled_cost: number }>(claim.jws).settled_cost)
      : estimate;
    const reported = chargedTo && actual_cost !== null ? costToMicros(actual_cost) : charged;
    const settled = byAgent ? Math.max(charged, reported) : reported;
    if (chargedTo && settled !== charged) {
      updateSpend(transaction, chainOf(transaction, chargedTo), (delegation) =>
        settle(delegation, settled - charged, Date.parse(permit.time), transaction.now),
      );
    }

    const outcome = {
      evaluation_id,
      status,
      actual_cost,
      settled_cost: toDecimal(settled),
      overrun: toDecimal(Math.max(0, settled - estimate)),
    };
    const answer = { outcome_id: transaction.next.id, ...outcome };
    const { agent_id } = permit;
    const claims = {
      ...witnessed,
      ...outcome,
      agent_id,
      result_digest,
      answer_digest: digest(answer),
    };
    return { ...answer, receipt: transaction.append(kind, claims, { permit_id: evaluation_id }) };
  };
  const needs = permitNeeds(evaluation_id);
  if (!witnessed) return change(call, needs, run);
  // It has happened, so it is recorded even if the caller's key was revoked meanwhile.
  const { tenant_id, id } = call.caller;
  return call.store.change(tenant_id, { actor: id, needs, isUrgent: true, run });
}
