import type { Database } from "../store/database.ts";

/** What differs between the package and the executable. */
export interface Host {
  openDatabaseFile(path: string): Promise<Database>;
}
