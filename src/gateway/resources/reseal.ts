/** Moves all that is sealed from the master secret to the next one. */
import type { Value } from "../../store/database.ts";
import { signingKeyPurpose } from "../../store/secrets/keyring.ts";
import type { Store } from "../../store/store.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Output } from "../../wire/routes.ts";
import { keptArgumentsPurpose } from "../actions/kept-arguments.ts";
import type { Gateway } from "../gateway.ts";
import { secretPurpose } from "./secrets.ts";

interface Sealed {
  table: string;
  column: string;
  /** The columns that `purpose` takes. */
  naming: string;
  purpose(...names: string[]): string;
}

/** The signing key is last: no instance starts on the next secret alone until all is moved. */
const SEALED: Sealed[] = [
  { table: "secrets", column: "sealed", naming: "tenant_id, name", purpose: secretPurpose },
  {
    table: "kept_arguments",
    column: "sealed",
    naming: "tenant_id, seq",
    purpose: keptArgumentsPurpose,
  },
  { table: "signing_keys", column: "sealed_seed", naming: "kid", purpose: signingKeyPurpose },
];

type Resealed = Output<"rotateSecret">;

async function resealTable(store: Store, kind: Sealed, result: Resealed): Promise<void> {
  const { table, column, naming } = kind;
  const select = `SELECT rowid, ${column}, ${naming} FROM ${table}
    WHERE rowid > ? AND ${column} IS NOT NULL ORDER BY rowid LIMIT 50`;
  // A value that changed meanwhile is left alone: it was sealed under the next secret.
  const update = `UPDATE ${table} SET ${column} = ? WHERE rowid = ? AND ${column} = ?`;

  for (let after: Value = -1; ; ) {
    const [rows = []] = await store.read([{ sql: select, args: [after] }]);
    if (rows.length === 0) return;
    const updates = [];
    for (const [rowid, sealed, ...names] of rows as [number, string, ...string[]][]) {
      const purpose = kind.purpose(...names);
      const text = await store.vault.open(purpose, sealed).catch(() => null);
      if (text === null) result.unreadable.push(purpose);
      else updates.push({ sql: update, args: [store.vault.seal(purpose, text), rowid, sealed] });
      after = rowid;
    }
    if (updates.length > 0) await store.write(updates);
    result.resealed += updates.length;
  }
}

/** Safe under load, and to run again: every instance opens with both secrets meanwhile. */
export async function rotateSecret({ store }: Gateway): Promise<Resealed> {
  if (!store.vault.isRotating) {
    throw new ApiError(
      "NEXT_SECRET_MISSING",
      "First restart every instance with GATEHOUSE_NEXT_SECRET set to the new master secret. Make one with: openssl rand -hex 32",
    );
  }
  const result: Resealed = { resealed: 0, unreadable: [] };
  for (const kind of SEALED) await resealTable(store, kind, result);
  return result;
}
