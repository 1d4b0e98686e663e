/** Embedded libSQL, which is a native addon. */
import Libsql from "libsql";
import { type Database, isConstraintFailure, type Rows } from "../src/store/database.ts";
import { type Connection, sqliteFile } from "../src/store/drivers/file.ts";

function connect(path: string, onStatementFailure: () => void): Connection {
  const connection = new Libsql(path);
  // libSQL's own helper also rolls back where a full disk already has, which hides the cause.
  const transact = (begin: string, run: () => Rows[]): Rows[] => {
    connection.exec(begin);
    try {
      const rows = run();
      connection.exec("COMMIT");
      return rows;
    } finally {
      if (connection.inTransaction) connection.exec("ROLLBACK");
    }
  };
  return {
    prepare(sql) {
      const statement = connection.prepare(sql);
      const isQuery = statement.reader;
      return {
        values(...args) {
          try {
            return isQuery ? statement.raw().all(args) : void statement.run(args);
          } catch (error) {
            if (!isConstraintFailure(error)) onStatementFailure();
            throw error;
          }
        },
      };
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
 * libSQL does not reset a prepared statement that has failed, and its connection can then report
 * writes that it never commits. So such a connection is not used again.
 */
export function openLibsqlFile(path: string, morePragmas?: string[]): Database {
  let current: Database | undefined;
  let hasFailed = false;
  const close = (): void => {
    const closing = current;
    [current, hasFailed] = [undefined, false];
    closing?.close();
  };
  const noteFailure = (): void => {
    hasFailed = true;
  };
  return {
    isLocal: true,
    async batch(statements, mode) {
      if (hasFailed) close();
      current ??= sqliteFile(connect(path, noteFailure), morePragmas);
      return current.batch(statements, mode);
    },
    close,
  };
}
