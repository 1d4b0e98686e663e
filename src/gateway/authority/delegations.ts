/** Delegations as the API shows them. */
import { and, eq, inArray, isNull } from "drizzle-orm";
import { isoTime, rowTime } from "../../base/time.ts";
import { asOf, resetsAt } from "../../policy/authority/budget.ts";
import { isExpired } from "../../policy/authority/chain.ts";
import { toDecimal } from "../../policy/authority/money.ts";
import { type DelegationRow, delegationScopes, delegations } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import type { Delegation } from "../../wire/authority.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { Call } from "../change.ts";
import { readPage } from "../page.ts";
import { sqlList } from "../queries.ts";

function unlessNull<Result>(value: number | null, show: (value: number) => Result): Result | null {
  return value === null ? null : show(value);
}

export function presentDelegation(
  row: DelegationRow,
  scope: readonly string[],
  now: number,
): Delegation {
  return {
    id: row.id,
    tenant_id: row.tenant_id,
    name: row.name ?? undefined,
    parent_agent_id: row.parent_agent_id,
    child_agent_id: row.child_agent_id,
    scope: scope.join(),
    spend_limit: unlessNull(row.spend_limit, toDecimal),
    spend_used: toDecimal(asOf(row, now).spend_used),
    spend_period: row.spend_period,
    resets_at: unlessNull(resetsAt(row, now), isoTime),
    max_depth: row.max_depth,
    current_depth: row.depth,
    parent_delegation_id: row.parent_delegation_id,
    human: row.human,
    status: row.revoked_at !== null ? "revoked" : isExpired(row, now) ? "expired" : "active",
    expires_at: unlessNull(row.expires_at, isoTime),
    created_at: rowTime(row.created_at),
    revoked_at: unlessNull(row.revoked_at, rowTime),
  };
}

/** The scopes of these delegations, by id. */
export async function readScopes(
  store: Store,
  tenantId: string,
  rows: DelegationRow[],
): Promise<Map<string, string[]>> {
  const { tenant_id, id, scope } = delegationScopes;
  const ids = sqlList(rows.map((row) => row.id));
  const found = await store.query
    .select({ id, scope })
    .from(delegationScopes)
    .where(and(eq(tenant_id, tenantId), inArray(id, ids)));
  return new Map(found.map((row) => [row.id, row.scope]));
}

export async function listDelegations(
  { store, caller }: Call,
  query: Input<"listDelegations">,
): Promise<Output<"listDelegations">> {
  const own = and(
    eq(delegations.tenant_id, caller.tenant_id),
    query.child_agent_id ? eq(delegations.child_agent_id, query.child_agent_id) : undefined,
    query.granted_by ? isNull(delegations.key_id) : undefined,
  );
  const [rows, page] = await readPage(store, delegations, own, delegations.seq, query);
  const scopes = await readScopes(store, caller.tenant_id, rows);
  const now = store.clock();
  return {
    delegations: rows.map((row) => presentDelegation(row, scopes.get(row.id) ?? [], now)),
    ...page,
  };
}
