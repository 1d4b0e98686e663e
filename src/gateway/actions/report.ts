import { toDecimal } from "../../policy/authority/money.ts";
import { digest } from "../../proof/canonical.ts";
import { BY } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { findPermit, permitNeeds } from "./decision-entry.ts";
import { settleCharge } from "./settle.ts";

/** `witnessed` are claims for the entry, about an action that a door in the gateway carried out itself. */
export function reportOutcome(
  call: Call,
  input: Input<"reportOutcome">,
  witnessed?: object,
): Promise<Output<"reportOutcome">> {
  const { evaluation_id, status, actual_cost = null } = input;
  const byAgent = call.caller.role === "agent" && !witnessed;
  const kind = byAgent ? "outcome.claimed" : "outcome";
  if (input.result_digest && input.result !== undefined) {
    throw invalidField("result_digest", "takes the place of result. Send one of the two");
  }
  const result_digest =
    input.result === undefined ? (input.result_digest ?? null) : digest(input.result);

  const run = (transaction: Transaction): Output<"reportOutcome"> => {
    const permit = findPermit(transaction, call.caller, evaluation_id);
    const steps = transaction.all(BY.permit, evaluation_id);
    if (steps.some((step) => step.kind === kind || step.kind === "outcome")) {
      const message = `The outcome of evaluation "${evaluation_id}" is already recorded`;
      throw new ApiError("OUTCOME_RECORDED", message);
    }

    const claim = steps.find((step) => step.kind === "outcome.claimed");
    const [estimate, settled] = settleCharge(transaction, permit, claim, actual_cost, byAgent);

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
    transaction.append(kind, claims, { permit_id: evaluation_id });
    return transaction.withReceipt(answer);
  };
  const isWitnessed = witnessed !== undefined;
  return change(call, permitNeeds(evaluation_id), run, {
    isUrgent: isWitnessed,
    outlivesCaller: isWitnessed,
  });
}
