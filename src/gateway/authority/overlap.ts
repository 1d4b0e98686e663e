/** A new budget beside others for the same scopes: they add up, unless it is refused or replaces them. */
import { asOf } from "../../policy/authority/budget.ts";
import { type Micros, toDecimal } from "../../policy/authority/money.ts";
import type { Terms } from "../../policy/authority/narrow.ts";
import { overlap } from "../../policy/authority/scope.ts";
import type { DelegationRow } from "../../store/schema/tables.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import { scopeOf } from "./chains.ts";

/** The held delegations that share a scope with the terms, where at least one side has a limit. */
export function findOverlapping(
  transaction: Transaction,
  held: DelegationRow[],
  terms: Terms,
): DelegationRow[] {
  return held.filter(
    ({ id, spend_limit }) =>
      (spend_limit !== null || terms.spend_limit !== null) &&
      overlap(scopeOf(transaction, id), terms.scope),
  );
}

/** An agent key may not list delegations, so it is not told the terms of one. */
export function overlapError(
  transaction: Transaction,
  overlapping: DelegationRow[],
  byAgent: boolean,
): ApiError {
  const { id, child_agent_id, spend_limit, spend_period } = overlapping[0] as DelegationRow;
  const period = spend_period ? ` a ${spend_period}` : "";
  const budget =
    spend_limit === null ? "no limit" : `a limit of ${toDecimal(spend_limit)}${period}`;
  const others = overlapping.length > 1 ? ` and ${overlapping.length - 1} more like it` : "";
  const held = byAgent
    ? "a delegation for some of these scopes"
    : `${scopeOf(transaction, id).join()} with ${budget} (delegation ${id})${others}`;
  const message = `Agent "${child_agent_id}" already holds ${held}, and the budgets would add up. Nothing was granted.`;
  return new ApiError("BUDGET_OVERLAP", message);
}

/** What these have spent, each in its own current period. */
export function spentBy(replaced: DelegationRow[], now: number): Micros {
  return replaced.reduce((sum, delegation) => sum + asOf(delegation, now).spend_used, 0);
}
