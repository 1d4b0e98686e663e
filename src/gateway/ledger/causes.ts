/**
 * Counts of the denials that a lax mode let through, by cause. A cause is only in the signed claims,
 * which SQL cannot read, so they are counted after the fact, a bounded piece at a time.
 */

import { nextTurn } from "../../base/sleep.ts";
import { HOUR } from "../../base/time.ts";
import { digest } from "../../proof/canonical.ts";
import { storedClaims } from "../../store/entries.ts";
import type { Store } from "../../store/store.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { DecisionEntry } from "../actions/decision-entry.ts";
import type { Call } from "../change.ts";
import { IS_REFUSAL } from "../queries.ts";
import { type Hours, ledgerSizeOf } from "./tallies.ts";

const DENIALS_A_STEP = 250;
const STEPS = { forPage: 40, inBackground: 8 };
/** How many entries a ledger must have gained for a chore to count it. */
const BEHIND = 2000;

const countedOf = (tenant: string): string =>
  `coalesce((SELECT size FROM causes_tallied WHERE tenant_id = ${tenant}), 0)`;

const UNCOUNTED = `SELECT seq, time, jws FROM ledger INDEXED BY ledger_refusals
  WHERE tenant_id = ?1 AND ${IS_REFUSAL} AND effective_verdict = 'permit' AND seq >= ${countedOf("?1")}
  ORDER BY seq LIMIT ${DENIALS_A_STEP}`;

/** Both do nothing unless the count still stands at ?2, so no denial is counted twice. */
const ADD = `INSERT INTO cause_tallies (tenant_id, hour, agent_id, cause, count, last_seq)
  SELECT ?1, value->>0, value->>1, value->>2, count(*), max(value->>3) FROM json_each(?3)
  WHERE ${countedOf("?1")} = ?2 GROUP BY 2, 3, 4
  ON CONFLICT DO UPDATE SET count = count + excluded.count, last_seq = excluded.last_seq`;
const ADVANCE = `INSERT OR REPLACE INTO causes_tallied (tenant_id, size)
  SELECT ?1, ?3 WHERE ${countedOf("?1")} = ?2`;

/** Says whether it got to the end of the ledger. */
async function countCauses(store: Store, tenantId: string, steps: number): Promise<boolean> {
  for (let step = 0; step < steps; step++) {
    await nextTurn();
    const [progress = [], rows = []] = await store.read([
      { sql: `SELECT ${countedOf("?1")}, ${ledgerSizeOf("?1")}`, args: [tenantId] },
      { sql: UNCOUNTED, args: [tenantId] },
    ]);
    const [counted, size] = progress[0] as [number, number];
    if (counted >= size) return true;
    const denials = rows.map(([seq, time, jws]) => {
      const {
        agent_id,
        action_type,
        scope_requested_json,
        code,
        rules = [],
      } = storedClaims<DecisionEntry>(jws);
      const cause = digest([action_type, scope_requested_json, code, rules]);
      return [Math.floor(Number(time) / HOUR), agent_id, cause, seq];
    });
    const isLast = rows.length < DENIALS_A_STEP;
    await store.write([
      { sql: ADD, args: [tenantId, counted, JSON.stringify(denials)] },
      { sql: ADVANCE, args: [tenantId, counted, isLast ? size : Number(rows.at(-1)?.[0]) + 1] },
    ]);
    if (isLast) return true;
  }
  return false;
}

/** Counts for a few tenants that have fallen behind, and says whether it found any. */
export async function tallyCauses(store: Store): Promise<boolean> {
  const sql = `SELECT tenant_id FROM tenants
    WHERE ${ledgerSizeOf("tenants.tenant_id")} - ${countedOf("tenants.tenant_id")} >= ${BEHIND}
    ORDER BY random() LIMIT 5`;
  const [behind = []] = await store.read([{ sql }]);
  for (const [tenantId] of behind) await countCauses(store, `${tenantId}`, STEPS.inBackground);
  return behind.length > 0;
}

const LARGEST = `SELECT total, causes, denials, jws FROM (
    SELECT sum(count) AS total, max(last_seq) AS latest, count(*) OVER () AS causes, sum(sum(count)) OVER () AS denials
    FROM cause_tallies WHERE tenant_id = ?1 AND hour >= ?2 AND hour < ?3 AND ?4 IN ('', agent_id)
    GROUP BY agent_id, cause ORDER BY total DESC, latest DESC LIMIT ${LIMITS.listedCauses})
  CROSS JOIN ledger ON tenant_id = ?1 AND seq = latest ORDER BY total DESC, latest DESC`;

export interface Causes {
  /** The most frequent first. */
  listed: { count: number; latest: DecisionEntry }[];
  /** These two also count what is not listed. */
  causes: number;
  denials: number;
  /** False while there are denials that no count includes yet. */
  isWhole: boolean;
}

export async function readCauses(
  { store, caller }: Call,
  hours: Hours,
  agent = "",
): Promise<Causes> {
  const isWhole = await countCauses(store, caller.tenant_id, STEPS.forPage);
  const [rows = []] = await store.read([
    { sql: LARGEST, args: [caller.tenant_id, ...hours, agent] },
  ]);
  const [, causes = 0, denials = 0] = rows[0] ?? [];
  const listed = rows.map(([count, , , jws]) => ({
    count: Number(count),
    latest: storedClaims<DecisionEntry>(jws),
  }));
  return { listed, causes: Number(causes), denials: Number(denials), isWhole };
}
