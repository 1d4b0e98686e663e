/** The small reads and pieces of SQL that several use cases share. */
import { eq, type SQL, sql } from "drizzle-orm";
import { type TenantRow, tenants } from "../store/schema/tables.ts";
import type { Store } from "../store/store.ts";
import { selectSize } from "../store/tree.ts";

/** The conditions of two partial indexes. SQLite uses one only if a query repeats it word for word. */
export const IS_CHANGE = "agent_id IS NULL AND permit_id IS NULL AND kind <> 'dry_run'";
export const IS_REFUSAL = "(verdict = 'deny' OR effective_verdict = 'deny')";

/** A list for `IN` as one parameter, since a Durable Object binds at most 100. */
export function sqlList(values: unknown[]): SQL {
  return sql`(SELECT value FROM json_each(${JSON.stringify(values)}))`;
}

export async function readTenant(store: Store, tenantId: string): Promise<TenantRow | undefined> {
  return (await store.query.select().from(tenants).where(eq(tenants.tenant_id, tenantId)))[0];
}

export async function readLedgerSize(store: Store, tenantId: string): Promise<number> {
  const [rows] = await store.read([selectSize(tenantId)]);
  return Number(rows?.[0]?.[0]);
}
