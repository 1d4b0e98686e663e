import { messageOf } from "../wire/errors.ts";
import {
  type Database,
  isConstraintFailure,
  persist,
  type Rows,
  type Statement,
} from "./database.ts";
import { TABLES } from "./lookups.ts";
import type { EntryRow } from "./schema.ts";
import type { Table } from "./table.ts";
import type { Changes } from "./transaction.ts";

/**
 * Writes the entries and their rows at once, and gives the rows of the last of the `extra`
 * statements. The ledger's primary key is the compare-and-swap: `lost` means that another writer
 * took the first entry's place, and that nothing of this commit was or will be written.
 *
 * After any other failure the commit may have happened, so the very same batch is sent again.
 */
export async function commit(
  database: Database,
  patience: number,
  changes: Changes,
  extra: Statement[],
): Promise<Rows | "lost"> {
  const statements = Object.values<Table>(TABLES)
    .flatMap((table) => {
      const rows = changes.get(table);
      return rows ? table.write([...rows.values()]) : [];
    })
    .concat(extra);

  let wasResent = false;
  try {
    const results = await persist(patience, (isResend) => {
      wasResent = isResend;
      return database.batch(statements, "write");
    });
    return results.at(-1) ?? [];
  } catch (error) {
    if (!isConstraintFailure(error) || !messageOf(error).includes("failed: ledger.")) throw error;
    if (!wasResent) return "lost";
    const first = changes.get(TABLES.ledger)?.values().next().value as EntryRow;
    const sql = "SELECT id FROM ledger WHERE tenant_id = ? AND seq = ?";
    const [stored] = await persist(patience, () =>
      database.batch([{ sql, args: [first.tenant_id, first.seq] }], "read"),
    );
    return stored?.[0]?.[0] === first.id ? [] : "lost";
  }
}
