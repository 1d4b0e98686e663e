/**
 * Sums spend from the ledger after the fact, a bounded piece at a time, so that no decision pays for
 * it. An action counts on the day of its permit, however late its outcome comes.
 */
import { nextTurn } from "../../base/sleep.ts";
import { costToMicros, type Micros } from "../../policy/authority/money.ts";
import type { Value } from "../../store/database.ts";
import { storedClaims } from "../../store/entries.ts";
import type { Store } from "../../store/store.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { DecisionEntry } from "../actions/decision-entry.ts";
import { ledgerSizeOf, type Progress } from "../ledger/tallies.ts";

const ENTRIES_A_STEP = 500;

const COUNTED = "(SELECT size FROM spend_counted WHERE tenant_id = ?1)";

/** Each permit in a range; and each outcome, with its permit and what the agent claimed before it. */
const CHARGES = `SELECT coalesce(permit.jws, entry.jws), iif(permit.jws IS NULL, NULL, entry.jws), claim.jws
  FROM ledger AS entry
  LEFT JOIN ledger AS permit INDEXED BY ledger_by_id ON permit.id = entry.permit_id
  LEFT JOIN ledger AS claim ON entry.kind = 'outcome' AND claim.tenant_id = ?1
    AND claim.permit_id = entry.permit_id AND claim.kind = 'outcome.claimed'
  WHERE entry.tenant_id = ?1 AND entry.seq >= ?2 AND entry.seq < ?3
    AND (entry.verdict = 'permit' OR entry.kind IN ('outcome', 'outcome.claimed'))`;

/** Both statements do nothing if another instance has counted the same range first. */
const ADD = [
  `INSERT INTO spend_sums (tenant_id, day, agent_id, human, model, actions, spent, estimated, reserved)
    SELECT ?1, ${[0, 1, 2, 3, 4, 5, 6, 7].map((at) => `value->>${at}`)} FROM json_each(?3)
    WHERE ${COUNTED} = ?2
    ON CONFLICT DO UPDATE SET actions = actions + excluded.actions, spent = spent + excluded.spent,
      estimated = estimated + excluded.estimated, reserved = reserved + excluded.reserved`,
  "UPDATE spend_counted SET size = ?3 WHERE tenant_id = ?1 AND size = ?2",
] as const;

interface Outcome {
  settled_cost: number;
  price_estimated?: true;
}

type Change = [actions: number, spent: Micros, estimated: Micros, reserved: Micros];

function changeOf(permit: DecisionEntry, outcome?: Outcome, claim?: Outcome): Change {
  const charged = costToMicros(permit.cost);
  if (!outcome) return permit.metered ? [1, 0, 0, charged] : [Math.sign(charged), charged, 0, 0];
  const settled = costToMicros(outcome.settled_cost);
  const before = claim ? costToMicros(claim.settled_cost) : charged;
  const estimated = outcome.price_estimated ? settled : 0;
  // An agent's own claim about a metered call can only enlarge its reservation.
  if (permit.metered && "http" in outcome) return [0, settled, estimated, -before];
  if (permit.metered) return [0, 0, 0, settled - before];
  return [Math.sign(settled) - Math.sign(before), settled - before, 0, 0];
}

function sumsOf(rows: Value[][]): unknown[][] {
  const sums = new Map<string, Change>();
  for (const [permitJws, ...steps] of rows) {
    const permit = storedClaims<DecisionEntry>(permitJws);
    if (permit.verdict !== "permit") continue;
    const change = changeOf(
      permit,
      ...steps.map((jws) => (jws ? storedClaims<Outcome>(jws) : undefined)),
    );
    if (change.every((amount) => amount === 0)) continue;
    const model = permit.action_type.startsWith("model:") ? (permit.target ?? "") : "";
    const shortModel = model.slice(0, LIMITS.idLength).toWellFormed();
    const key = JSON.stringify([
      permit.time.slice(0, 10),
      permit.agent_id,
      permit.human ?? "",
      shortModel,
    ]);
    const sum = sums.get(key);
    sums.set(key, change.map((amount, at) => amount + (sum?.[at] ?? 0)) as Change);
  }
  return [...sums].map(([key, sum]) => [...JSON.parse(key), ...sum]);
}

/** Counts until the sums cover what the ledger held at the start, or the steps run out. */
export async function countSpend(store: Store, tenantId: string, steps: number): Promise<Progress> {
  const args = [tenantId];
  const [rows = []] = await store.read([{ sql: `SELECT ${COUNTED}, ${ledgerSizeOf("?1")}`, args }]);
  const [known, size] = rows[0] as [number | null, number];
  if (known === null) {
    await store.write([{ sql: "INSERT OR IGNORE INTO spend_counted VALUES (?1, 0)", args }]);
  }
  let counted = known ?? 0;
  for (let step = 0; step < steps && counted < size; step++) {
    await nextTurn();
    const end = Math.min(counted + ENTRIES_A_STEP, size);
    const [charges = []] = await store.read([{ sql: CHARGES, args: [tenantId, counted, end] }]);
    const results = await store.write([
      { sql: ADD[0], args: [tenantId, counted, JSON.stringify(sumsOf(charges))] },
      { sql: ADD[1], args: [tenantId, counted, end] },
      { sql: `SELECT ${COUNTED}`, args },
    ]);
    counted = results.at(-1)?.[0]?.[0] as number;
  }
  return { counted, size: Math.max(size, counted) };
}

/** Counts for a few tenants that read reports and have fallen behind, and says whether it found any. */
export async function keepSpendCounted(store: Store): Promise<boolean> {
  const sql = `SELECT tenant_id FROM spend_counted
    WHERE ${ledgerSizeOf("spend_counted.tenant_id")} - size >= ${10 * ENTRIES_A_STEP}
    ORDER BY random() LIMIT 5`;
  const [behind = []] = await store.read([{ sql }]);
  for (const [tenantId] of behind) await countSpend(store, `${tenantId}`, 20);
  return behind.length > 0;
}
