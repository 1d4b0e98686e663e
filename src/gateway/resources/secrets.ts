/** A tenant's own secrets, such as Slack's. They are sealed at rest, and no route gives them back. */
import { and, eq } from "drizzle-orm";
import { secrets } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import { BY, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";

export function secretPurpose(tenantId: string, name: string): string {
  return `tenant:${tenantId}:${name}`;
}

export function sealSecret(store: Store, tenantId: string, name: string, text: string): string {
  return store.vault.seal(secretPurpose(tenantId, name), text);
}

/** Stores the result of `sealSecret`; or, given null, erases the secret. */
export function putSecret(transaction: Transaction, name: string, sealed: string | null): void {
  const row = transaction.one(BY.secret, name);
  if (row) transaction.update(TABLES.secrets, { ...row, sealed });
  else transaction.insert(TABLES.secrets, { name, sealed });
}

export async function readSecret(
  store: Store,
  tenantId: string,
  name: string,
): Promise<string | null> {
  const own = and(eq(secrets.tenant_id, tenantId), eq(secrets.name, name));
  const [row] = await store.query.select().from(secrets).where(own);
  return row?.sealed ? store.vault.open(secretPurpose(tenantId, name), row.sealed) : null;
}
