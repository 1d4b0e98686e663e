/** Embedded libSQL, which is a native addon. */
import Libsql from "libsql";
import { type Database, isConstraintFailure, type Rows } from "../src/store/database.ts";
import { type Connection, sqliteFile } from "../src/store/drivers/file.ts";

function connect(path: string): Connection {
  const connection = new Libsql(path);
  const transact = (begin: string, run: () => Rows[]): Rows[] => {
    connection.exec(begin);
    try {
      const rows = run();
      connection.exec("COMMIT");
      return rows;
    } finally {
      // libSQL's own helper also rolls back where a full disk already has, which hides the cause.
      if (connection.inTransaction) connection.exec("ROLLBACK");
    }
  };
  return {
    prepare(sql) {
      const statement = connection.prepare(sql);
      if (statement.reader) return { values: (...args) => statement.raw().all(args) };
      return { values: (...args) => void statement.run(args) };
    },
    transaction: (run) => ({
      deferred: (statements) => transact("BEGIN", () => run(statements)),
      immediate: (statements) => transact("BEGIN IMMEDIATE", () => run(statements)),
    }),
    run: (sql) => connection.exec(sql),
    close: () => void connection.close(),
  };
}

/**
 * After one busy error, a connection can report writes that it never commits. So batches take
 * turns, and a connection that failed is not used again.
 */
export function openLibsqlFile(path: string, morePragmas?: string[]): Database {
  let current: Database | undefined;
  let turn: Promise<unknown> = Promise.resolve();
  const close = (): void => {
    const closing = current;
    current = undefined;
    closing?.close();
  };
  return {
    isLocal: true,
    batch(statements, mode) {
      const result = turn.then(() => {
        current ??= sqliteFile(connect(path), morePragmas);
        return current.batch(statements, mode);
      });
      turn = result.catch((error) => isConstraintFailure(error) || close()).catch(() => {});
      return result;
    },
    close,
  };
}
