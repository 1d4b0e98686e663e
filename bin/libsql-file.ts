import { pathToFileURL } from "node:url";
import { createClient } from "@libsql/client";
import type { Database } from "../src/store/database.ts";
import { libsqlFile } from "../src/store/drivers/libsql.ts";

/** Embedded libSQL, which is a native addon. */
export function openLibsqlFile(path: string): Database {
  return libsqlFile(() => createClient({ url: pathToFileURL(path).href, concurrency: 1 }));
}
