/** The driver for a libSQL server. */
import { GatehouseError, messageOf } from "../../base/errors.ts";
import { type Database, PATIENCE, type Statement, type Value, withRetries } from "../database.ts";

interface Client {
  batch(statements: Statement[], mode: "read" | "write"): Promise<{ rows: ArrayLike<unknown>[] }[]>;
  close(): void;
}

interface ServerConfig {
  url: string;
  authToken?: string;
  fetch(request: Request): Promise<Response>;
}

const TIMEOUT = 5000;

/** Connects to a libSQL server. The caller passes in `createClient` from `@libsql/client/web`. */
export function libsqlServer(
  createClient: (config: ServerConfig) => Client,
  url: string,
  authToken?: string,
): Database {
  try {
    if (!/^(libsql|https?):/.test(url)) throw new Error("Only HTTP is bounded by a time-out");
    const bounded = (request: Request): Promise<Response> =>
      fetch(request, { signal: AbortSignal.timeout(TIMEOUT) });
    return adapt(createClient({ url, authToken: authToken || undefined, fetch: bounded }));
  } catch {
    // The client's own message would quote the URL, which can hold a token.
    const message =
      "LIBSQL_URL must look like libsql://HOST or https://HOST. For a file, set DB_PATH.";
    throw new GatehouseError("SETTING_INVALID", message);
  }
}

/** The value of `PRAGMA synchronous` from which a commit is on the disk before it is acknowledged. */
const FULL = 2;

/**
 * Refuses a server on which a power cut could lose acknowledged receipts, as it can by default. A
 * server that will not say passes. So does Turso, whose customers cannot change the setting.
 */
export async function checkDurability(database: Database, url: string): Promise<void> {
  if (new URL(url).hostname.endsWith(".turso.io")) return;
  const [rows] = await withRetries(PATIENCE, () =>
    // The server counts this pragma as a write, so that the primary answers it.
    database.batch([{ sql: "PRAGMA synchronous" }], "write").catch((error) => {
      if (/unsupported statement|not allowed/i.test(messageOf(error))) return [];
      throw error;
    }),
  );
  if (Number(rows?.[0]?.[0] ?? FULL) >= FULL) return;
  throw new GatehouseError(
    "SETTING_INVALID",
    'The libSQL server acknowledges commits before they are on its disk, so a power cut could lose receipts. Set its durability_mode to "strong", as docs/guides/deploy.md shows.',
  );
}

function adapt(client: Client): Database {
  return {
    async batch(statements, mode) {
      const results = await client.batch(
        statements.map(({ sql, args = [] }) => ({ sql, args })),
        mode,
      );
      return results.map(({ rows }) => rows.map((row) => Array.from(row) as Value[]));
    },
    close: () => client.close(),
  };
}
