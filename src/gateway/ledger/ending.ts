/** Finds the entry that revoked a delegation. Its time equals the row's `revoked_at`. */
import type { Entry } from "../../proof/entry.ts";
import { claimsOf } from "../../proof/jws.ts";
import type { DelegationRow } from "../../store/schema/tables.ts";
import type { Call } from "../change.ts";
import { readLedgerSize } from "../queries.ts";
import { readPeriod } from "./period.ts";

function ends({ kind, target_type, target_id, key_id }: Entry, row: DelegationRow): boolean {
  if (kind === "key.revoked") return key_id === row.key_id;
  if (target_type === "delegation") return target_id === row.id;
  return target_id === row.child_agent_id || target_id === row.parent_agent_id;
}

export async function findRevocation(
  { store, caller }: Call,
  row: DelegationRow,
): Promise<Entry | undefined> {
  const { revoked_at } = row;
  if (revoked_at === null) return undefined;
  const size = await readLedgerSize(store, caller.tenant_id);
  for await (const page of readPeriod(store, caller.tenant_id, size, [
    revoked_at,
    revoked_at + 1,
  ])) {
    const found = page
      .filter(({ kind }) => kind === "revocation" || kind === "key.revoked")
      .map(({ jws }) => claimsOf<Entry>(jws))
      .find((entry) => ends(entry, row));
    if (found) return found;
  }
  return undefined;
}
