/**
 * Counts of decisions by the hour. They are made after the fact, from a bounded piece of the ledger
 * at a time, so that evaluate pays nothing for them and a chart never reads the ledger.
 */

import { and, between, eq } from "drizzle-orm";
import { nextTurn } from "../../base/sleep.ts";
import { HOUR } from "../../base/time.ts";
import type { Statement } from "../../store/database.ts";
import { tallies } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";

const ENTRIES_A_STEP = 2000;

export const CATEGORIES = {
  permitted: "verdict = 'permit' AND effective_verdict = 'permit'",
  denied: "effective_verdict = 'deny'",
  let_through: "verdict = 'deny' AND effective_verdict = 'permit'",
} as const;
export type Category = keyof typeof CATEGORIES;
export type Tally = typeof tallies.$inferSelect;

export const ledgerSizeOf = (tenant: string): string =>
  `coalesce((SELECT max(seq) + 1 FROM ledger WHERE tenant_id = ${tenant}), 0)`;
const countedOf = (tenant: string): string =>
  `coalesce((SELECT size FROM tallied WHERE tenant_id = ${tenant}), 0)`;

const sums = Object.values(CATEGORIES).map((condition) => `count(*) FILTER (WHERE ${condition})`);

/**
 * Callers write `+agent_id`, because the plus makes SQLite read the range of `seq` and not the
 * index by agent.
 */
const countInto = (agent: string): string => `
  INSERT INTO tallies (tenant_id, agent_id, hour, permitted, denied, let_through, first_seq, last_seq)
  SELECT ?1, ${agent}, time / ${HOUR}, ${sums.join()}, min(seq), max(seq) FROM ledger
  WHERE tenant_id = ?1 AND ${agent} IS NOT NULL
    AND seq >= ${countedOf("?1")} AND seq < ${countedOf("?1")} + ${ENTRIES_A_STEP}
  GROUP BY 2, 3
  ON CONFLICT DO UPDATE SET permitted = permitted + excluded.permitted,
    denied = denied + excluded.denied, let_through = let_through + excluded.let_through,
    last_seq = excluded.last_seq`;

const PROGRESS = `SELECT ${countedOf("?1")}, ${ledgerSizeOf("?1")}`;

/**
 * The table `tallied` says how many entries have been counted. One batch reads it, counts more and
 * updates it, so no entry is counted twice.
 */
const STEP = [
  countInto("''"),
  countInto("+agent_id"),
  `INSERT OR REPLACE INTO tallied (tenant_id, size)
    VALUES (?1, min(${countedOf("?1")} + ${ENTRIES_A_STEP}, ${ledgerSizeOf("?1")}))`,
  PROGRESS,
];

export interface Progress {
  counted: number;
  size: number;
}

/** Counts until the tallies cover what the ledger held at the start, or the steps run out. */
export async function catchUp(store: Store, tenantId: string, steps: number): Promise<Progress> {
  const own = (sql: string): Statement => ({ sql, args: [tenantId] });
  const [rows = []] = await store.read([own(PROGRESS)]);
  let [counted, size] = rows[0] as [number, number];
  for (let step = 0; step < steps && counted < size; step++) {
    await nextTurn();
    counted = (await store.write(STEP.map(own))).at(-1)?.[0]?.[0] as number;
  }
  return { counted, size: Math.max(size, counted) };
}

/**
 * Counts entries for a few tenants whose tallies have fallen behind, and says whether it found any.
 */
export async function tallyLedgers(store: Store): Promise<boolean> {
  const sql = `SELECT tenant_id FROM tenants
    WHERE ${ledgerSizeOf("tenants.tenant_id")} - ${countedOf("tenants.tenant_id")} >= ${ENTRIES_A_STEP}
    ORDER BY random() LIMIT 5`;
  const [behind = []] = await store.read([{ sql }]);
  for (const [tenantId] of behind) await catchUp(store, `${tenantId}`, 10);
  return behind.length > 0;
}

/** A period in whole hours since 1970. It includes `from` and excludes `to`. */
export type Hours = readonly [from: number, to: number];

export function readTallies(
  { query }: Store,
  tenantId: string,
  agentId: string,
  [from, to]: Hours,
): Promise<Tally[]> {
  const own = and(eq(tallies.tenant_id, tenantId), eq(tallies.agent_id, agentId));
  return query
    .select()
    .from(tallies)
    .where(and(own, between(tallies.hour, from, to - 1)));
}
