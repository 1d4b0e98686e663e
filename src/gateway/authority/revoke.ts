/**
 * Revokes an agent or a delegation. Only the target's own row is loaded. Decisions check each chain
 * for themselves, and the database marks what depended on the target in the same commit.
 */
import type { DelegationRow } from "../../store/schema/tables.ts";
import type { Cascade } from "../../store/writer/cascade.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { knownAgent } from "./agents.ts";

export function cascadeFrom(transaction: Transaction, kind: Cascade["kind"], id: string): void {
  transaction.insert(TABLES.cascades, { key: `${kind} ${id}`, kind, id, now: transaction.now });
}

function revokeDelegation(transaction: Transaction, delegation: DelegationRow): void {
  transaction.update(TABLES.delegations, { ...delegation, revoked_at: transaction.now });
  cascadeFrom(transaction, "delegation", delegation.id);
}

/** Revokes a delegation as a part of some other change, with an entry of its own. */
export function revokeBecause(
  transaction: Transaction,
  delegation: DelegationRow,
  reason: string | null | undefined,
): void {
  if (delegation.revoked_at !== null) return;
  revokeDelegation(transaction, delegation);
  const target = { target_type: "delegation", target_id: delegation.id };
  transaction.append("revocation", { ...target, cascade_count: 1, reason });
}

interface Target {
  needs(id: string): Need[];
  /** Revokes the target, and gives how many delegations that revokes outright. */
  take(transaction: Transaction, id: string): number;
}

const TARGETS: Record<Input<"revoke">["target_type"], Target> = {
  agent: {
    needs: (id) => [
      [BY.agent, id],
      [BY.cascadeOfAgent, id],
    ],
    take(transaction, id) {
      const agent = knownAgent(transaction, id);
      if (agent.status === "revoked") return 0;
      transaction.update(TABLES.agents, { ...agent, status: "revoked", is_root: false });
      cascadeFrom(transaction, "agent", id);
      return transaction.one(BY.cascadeOfAgent, id)?.count ?? 0;
    },
  },
  delegation: {
    needs: (id) => [[BY.delegation, id]],
    take(transaction, id) {
      const delegation = transaction.one(BY.delegation, id);
      if (!delegation) throw new ApiError("DELEGATION_NOT_FOUND", `Delegation "${id}" not found`);
      if (delegation.revoked_at !== null) return 0;
      revokeDelegation(transaction, delegation);
      return 1;
    },
  },
  data_source: {
    needs: () => [],
    take(_, id) {
      throw new ApiError("NOT_FOUND", `Data source "${id}" not found: Gatehouse keeps none`);
    },
  },
};

export function revoke(call: Call, input: Input<"revoke">): Promise<Output<"revoke">> {
  const { target_type, target_id, revoked_by, reason } = input;
  const target = TARGETS[target_type];
  const run = (transaction: Transaction): Output<"revoke"> => {
    const revocation = {
      target_type,
      target_id,
      cascade_count: target.take(transaction, target_id),
    };
    const revocation_id = transaction.next.id;
    transaction.append("revocation", { ...revocation, revoked_by, reason });
    return { revocation_id, ...revocation };
  };
  return change(call, target.needs(target_id), run, { isUrgent: true });
}
