/** Reads a range of a ledger in pages, each small enough for a libSQL server to send. */
import { nextTurn } from "../base/sleep.ts";
import { claimsOf } from "../proof/jws.ts";
import type { Range } from "../proof/merkle.ts";
import { unpackJws } from "./packing.ts";
import type { EntryRow } from "./schema/tables.ts";
import type { Store } from "./store.ts";

/** The claims in a `jws` column that was read in plain SQL. */
export function storedClaims<Claims>(stored: unknown): Claims {
  return claimsOf<Claims>(unpackJws(`${stored}`));
}

export type StoredEntry = Pick<EntryRow, "seq" | "time" | "kind" | "jws">;

/** A page ends with the entry that takes it past this. A server refuses an answer over 10 MB. */
const PAGE_BYTES = 4_000_000;

const PAGE = `WITH RECURSIVE page(next, bytes) AS (
    SELECT CAST(?2 AS INTEGER), 0
    UNION ALL SELECT next + 1, bytes + coalesce(length(jws), 0)
    FROM page LEFT JOIN ledger ON tenant_id = ?1 AND seq = next
    WHERE next < ?3 AND bytes < ${PAGE_BYTES}
  )
  SELECT seq, time, kind, jws FROM ledger
  WHERE tenant_id = ?1 AND seq >= ?2 AND seq < (SELECT max(next) FROM page) ORDER BY seq`;

/** The entries from `start`, and before `end`. Where they are large, it stops early. */
export async function readPage(
  store: Store,
  tenantId: string,
  start: number,
  end: number,
): Promise<StoredEntry[]> {
  const [rows = []] = await store.read([{ sql: PAGE, args: [tenantId, start, end] }]);
  return rows.map(
    ([seq, time, kind, jws]) => ({ seq, time, kind, jws: unpackJws(`${jws}`) }) as StoredEntry,
  );
}

export async function* readPages(
  store: Store,
  tenantId: string,
  [start, end]: Range,
  pageSize: number,
): AsyncGenerator<StoredEntry[]> {
  for (let next = start; next < end; ) {
    await nextTurn();
    const pageEnd = Math.min(next + pageSize, end);
    const page = await readPage(store, tenantId, next, pageEnd);
    const last = page.at(-1);
    if (last) yield page;
    next = last ? last.seq + 1 : pageEnd;
  }
}
