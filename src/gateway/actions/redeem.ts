/** Spends a permit: once, in time, for the very action that was evaluated. */
import { CLOCK_SKEW_MS } from "../../base/time.ts";
import { digest } from "../../proof/canonical.ts";
import { BY, type Need } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { modeNeeds } from "../tenants/modes.ts";
import { policyNeed } from "../tenants/policy.ts";
import {
  type ActionClaims,
  type DecisionEntry,
  describeAction,
  findPermit,
  permitNeeds,
} from "./decision-entry.ts";
import { checkNotWithdrawn } from "./withdrawal.ts";

/** The request's field behind each claim. */
const FIELDS: Record<keyof ActionClaims, string> = {
  agent_id: "agent_id",
  action_type: "action_type",
  scope_requested_json: "scope_required",
  target: "action_target",
  cost: "estimated_cost",
  args_digest: "action_args",
  workflow_id: "workflow_id",
};

function checkSameAction(presented: ActionClaims, evaluated: ActionClaims): void {
  const claims = Object.keys(FIELDS) as (keyof ActionClaims)[];
  const fields = claims.filter((name) => presented[name] !== evaluated[name]).map((n) => FIELDS[n]);
  if (fields.length === 0) return;
  const message = `This is not the action that was evaluated: it differs in ${fields.join(", ")}. The permit was not spent.`;
  throw new ApiError("PERMIT_MISMATCH", message, { fields });
}

function checkUnused(transaction: Transaction, permit: DecisionEntry): void {
  if (transaction.one(BY.permit, permit.id)) {
    const message = "This permit has been redeemed, or its outcome reported. Evaluate again.";
    throw new ApiError("PERMIT_USED", message);
  }
  if (!(transaction.now < Date.parse(permit.redeem_by ?? ""))) {
    const message = `This permit expired at ${permit.redeem_by}. Evaluate again.`;
    throw new ApiError("PERMIT_EXPIRED", message);
  }
  if (Date.parse(permit.time) > transaction.now + CLOCK_SKEW_MS) {
    const message = `This permit is dated ${permit.time}, and the gateway's clock has since gone back. Evaluate again.`;
    throw new ApiError("PERMIT_EXPIRED", message);
  }
}

export function appendRedemption(
  transaction: Transaction,
  { evaluation_id, agent_id }: Pick<DecisionEntry, "evaluation_id" | "agent_id">,
): Output<"redeem"> {
  const answer = { redeemed: true, redemption_id: transaction.next.id, evaluation_id } as const;
  const claims = { evaluation_id, agent_id, answer_digest: digest(answer) };
  transaction.append("redemption", claims, { permit_id: evaluation_id });
  return transaction.withReceipt(answer);
}

export function redeem(call: Call, input: Input<"redeem">): Promise<Output<"redeem">> {
  const { evaluation_id, agent_id, workflow_id } = input;
  const needs: Need[] = [
    ...permitNeeds(evaluation_id),
    ...modeNeeds(workflow_id),
    policyNeed(call),
    [BY.agent, agent_id],
    [BY.delegatee, agent_id],
  ];
  const presented = describeAction(input);

  const run = (transaction: Transaction): Output<"redeem"> => {
    const permit = findPermit(transaction, call.caller, evaluation_id);
    // Where a rule raised the cost, the one that was declared serves too.
    const cost = presented.cost === permit.declared_cost ? permit.cost : presented.cost;
    checkSameAction({ ...presented, cost }, permit);
    checkUnused(transaction, permit);
    checkNotWithdrawn(transaction, permit, input);
    return appendRedemption(transaction, permit);
  };
  return change(call, needs, run, {
    checkReplay: (transaction) =>
      checkNotWithdrawn(transaction, findPermit(transaction, call.caller, evaluation_id), input),
  });
}
