/** Builds chains of delegations from a tenant's rows. */
import { asOf, isAhead } from "../../policy/authority/budget.ts";
import {
  type Chain,
  type Hop,
  isActive,
  isExpired,
  type Lineage,
} from "../../policy/authority/chain.ts";
import type { DelegationRow } from "../../store/schema/tables.ts";
import { BY, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { LIMITS } from "../../wire/limits.ts";
import { announceBudget } from "../spend/alerts.ts";

const EVERY_SCOPE = ["*"];

function required<Row>(row: Row | undefined): Row {
  if (!row) throw new Error("A part of a delegation's chain is missing from the database");
  return row;
}

export function chainOf(transaction: Transaction, delegationId: string): Lineage {
  const links: Hop[] = [];
  let id: string | null = delegationId;
  while (id !== null) {
    const delegation: DelegationRow = required(transaction.one(BY.delegation, id));
    const below = links.at(-1);
    // The gateway never writes such a row. Checking also ends any cycle.
    const isJoined =
      !below ||
      (delegation.child_agent_id === below.grantor.agent_id &&
        delegation.depth === below.delegation.depth - 1);
    if (!isJoined) throw new Error(`Delegation ${id} does not join the one below it`);
    const grantor = required(transaction.one(BY.agent, delegation.parent_agent_id));
    const key = delegation.key_id ? required(transaction.one(BY.key, delegation.key_id)) : null;
    links.push({ delegation, grantor, isKeyRevoked: key !== null && key.revoked_at !== null });
    id = delegation.parent_delegation_id;
  }
  return links as unknown as Lineage;
}

export function scopeOf(transaction: Transaction, delegationId: string): string[] {
  return required(transaction.one(BY.scopes, delegationId)).scope;
}

function heldChain(transaction: Transaction, id: string, scope = scopeOf(transaction, id)): Chain {
  const [acting, ...above] = chainOf(transaction, id);
  return [{ ...acting, delegation: { ...acting.delegation, scope } }, ...above];
}

/** Whether nothing has ended it. A posture above it can still block it for a time. */
function isInForce(delegation: DelegationRow, now: number): boolean {
  return delegation.standing === "granted" && isActive(delegation, now);
}

/** Only a run is delegated by an agent to itself. It serves no request that does not name it. */
export function isRun({ parent_agent_id, child_agent_id }: DelegationRow): boolean {
  return parent_agent_id === child_agent_id;
}

/** The agent's delegations and runs in force, newest first. */
export function inForce(transaction: Transaction, agentId: string): DelegationRow[] {
  return transaction.all(BY.delegatee, agentId).filter((row) => isInForce(row, transaction.now));
}

/** The agent's delegations in force, without its runs. */
export function heldBy(transaction: Transaction, agentId: string): DelegationRow[] {
  return inForce(transaction, agentId).filter((row) => !isRun(row));
}

/** The chains of the agent's delegations in force, newest first, each built when it is reached. */
export function* liveChains(transaction: Transaction, agentId: string): Generator<Chain> {
  for (const { id } of heldBy(transaction, agentId)) yield heldChain(transaction, id);
}

/** The chain of a delegation that a request names. One that has ended fails whatever its scopes. */
export function namedChain(transaction: Transaction, id: string): Chain {
  const named = required(transaction.one(BY.delegation, id));
  return heldChain(transaction, id, isInForce(named, transaction.now) ? undefined : EVERY_SCOPE);
}

/**
 * Enough of the agent's ended delegations to say why it is denied, and to keep a lax mode from
 * letting through what was revoked. If more was revoked than can be recalled, every scope counts
 * as revoked, so that no flood of delegations makes a revocation be forgotten.
 */
export function* endedChains(transaction: Transaction, agentId: string): Generator<Chain> {
  const { now } = transaction;
  const withdrawn = transaction.all(BY.withdrawn, agentId);
  const loaded = transaction.all(BY.delegatee, agentId);
  const recalled = new Set([
    ...loaded.filter(({ revoked_at }) => revoked_at !== null),
    ...withdrawn,
    ...loaded.filter((row) => isExpired(row, now)).slice(0, LIMITS.expiredRecalled.count),
    ...transaction.all(BY.lastExpired, agentId),
  ]);
  for (const row of recalled) if (!isRun(row)) yield heldChain(transaction, row.id);
  const bytes = withdrawn.reduce((sum, { weight }) => sum + weight, 0);
  if (withdrawn[0] && bytes > LIMITS.withdrawnRecalledBytes) {
    yield heldChain(transaction, withdrawn[0].id, EVERY_SCOPE);
  }
}

/** What a decision chooses from. Ended delegations are read only once no other has served. */
export function* inboundChains(
  transaction: Transaction,
  agentId: string,
  namedId?: string | null,
): Generator<Chain> {
  const named = namedId && transaction.one(BY.delegation, namedId);
  if (named && named.child_agent_id === agentId) yield namedChain(transaction, named.id);
  yield* liveChains(transaction, agentId);
  yield* endedChains(transaction, agentId);
}

/** Changes the spend of every link. */
export function updateSpend(
  transaction: Transaction,
  chain: Lineage,
  spend: (delegation: DelegationRow) => DelegationRow,
): void {
  for (const { delegation } of chain) {
    const changed = spend(delegation as DelegationRow);
    transaction.update(TABLES.delegations, announceBudget(transaction, changed));
  }
}

/**
 * Moves the agent's budgets that a wrong clock left in a future period into the present one. A
 * budget that is used up gets no charge that would do so, and would otherwise never renew.
 */
export function bringBudgetsBack(transaction: Transaction, agentId: string): void {
  const { now } = transaction;
  for (const { id } of heldBy(transaction, agentId)) {
    for (const { delegation } of chainOf(transaction, id)) {
      if (!isAhead(delegation, now)) continue;
      transaction.update(TABLES.delegations, asOf(delegation as DelegationRow, now));
    }
  }
}
