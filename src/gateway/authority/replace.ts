/** Changes a delegation and keeps its spend. A limit changes in place; other terms need a successor. */
import { asOf } from "../../policy/authority/budget.ts";
import { limitToMicros, toDecimal } from "../../policy/authority/money.ts";
import type { DelegationRow } from "../../store/schema/tables.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { isRun, scopeOf } from "./chains.ts";
import { presentDelegation } from "./delegations.ts";
import { revokeBecause } from "./revoke.ts";
import { rejected } from "./source.ts";

function unrevoked(transaction: Transaction, id: string): DelegationRow {
  const row = transaction.one(BY.delegation, id);
  if (!row || isRun(row))
    throw new ApiError("DELEGATION_NOT_FOUND", `Delegation "${id}" not found`);
  if (row.revoked_at !== null) throw rejected(`delegation ${id} is revoked, which is final.`);
  return row;
}

/**
 * The delegation that a grant `replaces`. It may have expired or been cut off. A revoked one can be
 * replaced only by a grant of the same name. An agent holds one delegation of each name, so the
 * spend is carried to one successor only.
 */
export function findPredecessor(
  transaction: Transaction,
  { replaces, child_agent_id, on_overlap, name }: Input<"delegate">,
): DelegationRow | undefined {
  if (!replaces) return undefined;
  if (on_overlap === "replace")
    throw invalidField("replaces", "does not go with on_overlap: replace");
  const named = transaction.one(BY.delegation, replaces);
  const row = name && named?.name === name ? named : unrevoked(transaction, replaces);
  if (row.child_agent_id === child_agent_id) return row;
  throw invalidField("replaces", "must be a delegation of the same child_agent_id");
}

/** Revokes the delegations that a grant replaces, each with an entry that names its successor. */
export function retire(
  transaction: Transaction,
  replaced: DelegationRow[],
  successor: DelegationRow,
): void {
  for (const delegation of replaced)
    revokeBecause(transaction, delegation, `Replaced by delegation ${successor.id}`);
}

/** What was passed on stays, and is held to the new limit, since a charge counts at every link. */
export function setLimit(call: Call, input: Input<"setLimit">): Promise<Output<"setLimit">> {
  const { id } = input;
  const spend_limit = limitToMicros(input.spend_limit);
  const run = (transaction: Transaction): Output<"setLimit"> => {
    const old = asOf(unrevoked(transaction, id), transaction.now);
    const parent =
      old.parent_delegation_id && transaction.one(BY.delegation, old.parent_delegation_id);
    const most = Math.max((parent ? parent.spend_limit : null) ?? Infinity, old.spend_limit ?? 0);
    if (spend_limit > most) {
      throw rejected(`its limit can be at most ${toDecimal(most)}. Raise the one above it first.`);
    }
    const spend_overrun = Math.max(old.spend_overrun, old.spend_used - spend_limit);
    const changed = { ...old, spend_limit, spend_overrun, announced: null };
    const shown = presentDelegation(changed, scopeOf(transaction, id), transaction.now);
    if (spend_limit === old.spend_limit) return shown;
    transaction.update(TABLES.delegations, changed);
    transaction.append("delegation.limit_changed", {
      delegation_id: id,
      child_agent_id: old.child_agent_id,
      old_spend_limit: old.spend_limit === null ? null : toDecimal(old.spend_limit),
      spend_limit: shown.spend_limit,
      spend_used: shown.spend_used,
    });
    return shown;
  };
  const needs: Need[] = [
    [BY.delegation, id],
    [BY.scopes, id],
  ];
  return change(call, needs, run, { isUrgent: true });
}
