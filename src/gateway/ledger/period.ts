/**
 * Finds the entries that are dated in a period. A clock can step either way, so their times are in
 * no order, and a search must not assume one.
 */

import { and, between, eq, max, min } from "drizzle-orm";
import { nextTurn } from "../../base/sleep.ts";
import { HOUR } from "../../base/time.ts";
import type { Range } from "../../proof/merkle.ts";
import { readPages, type StoredEntry } from "../../store/entries.ts";
import { tallies } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import { catchUp } from "./tallies.ts";

/** A stretch of time that includes `from` and excludes `until`. */
export type TimeRange = readonly [from: number, until: number];

const ENTRIES_A_SEARCH = 5000;
const ENTRIES_A_READ = 50;

const SEARCH = `SELECT min(seq), max(seq) + 1 FROM ledger
  WHERE tenant_id = ? AND seq >= ? AND seq < ? AND time >= ? AND time < ?`;

/**
 * Ranges of the first `size` entries, in order, that together hold all of the period's. The tallies
 * know the first and the last entry of each hour. Entries that they have not reached may be of any time.
 */
async function rangesOf(
  store: Store,
  tenantId: string,
  size: number,
  [from, until]: TimeRange,
): Promise<Range[]> {
  const { counted } = await catchUp(store, tenantId, 10);
  const hours = between(tallies.hour, Math.floor(from / HOUR), Math.floor((until - 1) / HOUR));
  const [found] = await store.query
    .select({ first: min(tallies.first_seq), last: max(tallies.last_seq) })
    .from(tallies)
    .where(and(eq(tallies.tenant_id, tenantId), eq(tallies.agent_id, ""), hours));
  const end = Math.min((found?.last ?? -1) + 1, counted, size);
  return [
    [found?.first ?? end, end],
    [counted, size],
  ];
}

/** Every one of the first `size` entries that is dated in the period, in order, a page at a time. */
export async function* readPeriod(
  store: Store,
  tenantId: string,
  size: number,
  period: TimeRange,
  firstSeq = 0,
): AsyncGenerator<StoredEntry[]> {
  const [from, until] = period;
  for (const [start, end] of await rangesOf(store, tenantId, size, period)) {
    for (let next = Math.max(start, firstSeq); next < end; next += ENTRIES_A_SEARCH) {
      await nextTurn();
      // One wrongly dated entry can make a range years long, so the database narrows it first.
      const args = [tenantId, next, Math.min(next + ENTRIES_A_SEARCH, end), from, until];
      const [[[first, after] = []] = []] = await store.read([{ sql: SEARCH, args }]);
      const narrowed: Range = [Number(first), Number(after)];
      for await (const page of readPages(store, tenantId, narrowed, ENTRIES_A_READ)) {
        yield page.filter(({ time }) => time >= from && time < until);
      }
    }
  }
}
