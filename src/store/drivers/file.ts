/** The driver for a local file, on a connection that is shaped like that of `bun:sqlite`. */
import { LRUCache } from "lru-cache";
import type { Database, Rows, Statement, Value } from "../database.ts";

const PRAGMAS = [
  // A busy wait blocks its thread, so it is short, and the store retries.
  "PRAGMA busy_timeout = 20",
  "PRAGMA journal_mode = WAL",
  "PRAGMA synchronous = FULL",
  "PRAGMA fullfsync = ON",
  // A retired signing key is overwritten, and not left in the page's free space.
  "PRAGMA secure_delete = FAST",
  "PRAGMA cache_size = -8192",
  "PRAGMA wal_autocheckpoint = 4000",
];

/** For a connection that must never take long. Another one then has to copy the log. */
export const NO_CHECKPOINTS = "PRAGMA wal_autocheckpoint = 0";

interface Prepared {
  values(...args: Value[]): unknown;
  finalize?(): void;
}

export interface Connection {
  prepare(sql: string): Prepared;
  transaction(
    run: (statements: Statement[]) => Rows[],
  ): Record<"deferred" | "immediate", (statements: Statement[]) => Rows[]>;
  run(sql: string): unknown;
  close(): void;
}

export function sqliteFile(connection: Connection, morePragmas: string[] = []): Database {
  const prepared = new LRUCache<string, Prepared>({
    max: 256,
    memoMethod: (sql) => connection.prepare(sql),
    dispose: (statement) => statement.finalize?.(),
  });
  const execute = ({ sql, args = [] }: Statement): Rows =>
    (prepared.memo(sql).values(...args) ?? []) as Rows;
  let transaction: ReturnType<Connection["transaction"]> | undefined;
  return {
    isLocal: true,
    async batch(statements, mode) {
      // The pragmas run with the first batch and not at opening, because they can find the file
      // busy and the store retries only batches.
      if (!transaction) for (const pragma of [...PRAGMAS, ...morePragmas]) connection.run(pragma);
      transaction ??= connection.transaction((all) => all.map(execute));
      return transaction[mode === "write" ? "immediate" : "deferred"](statements);
    },
    close() {
      prepared.clear();
      connection.close();
    },
  };
}
