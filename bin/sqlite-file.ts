/** The executable's connection to a database file. It holds no native addon, and so no libSQL. */
import { Database as Connection } from "bun:sqlite";
import type { Database } from "../src/store/database.ts";
import { sqliteFile } from "../src/store/drivers/file.ts";

export function openSqliteFile(path: string, morePragmas?: string[]): Database {
  return sqliteFile(new Connection(path), morePragmas);
}
