/**
 * Jobs that are written in the commit that causes them, and run afterwards by any instance. Each
 * runs at least once: a job whose instance dies runs again when its lease ends.
 */

import { CLOCK_SKEW_MS } from "../../base/time.ts";
import type { JobRow } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import { TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { LIMITS } from "../../wire/limits.ts";

/**
 * How long a job belongs to the instance that took it. This is well over the longest that a job
 * waits for Slack and the database.
 */
const LEASE = 30_000;
/** How often to look for new jobs while others are under way. */
const POLL = 200;
/** For how long one call of `drainOutbox` goes on starting jobs. */
const LONGEST_DRAIN = 60_000;

type NewJob = Pick<JobRow, "id" | "kind" | "lane" | "payload">;

/** What a job becomes once it has run; or null, to delete it. */
export type Next = (Pick<JobRow, "due_at"> & Partial<Omit<JobRow, "tenant_id" | "id">>) | null;

const FREE = { held_until: 0, holder: null, attempts: 0, failure: null };

/**
 * Queues a job in the transaction's commit, in place of any job with the same id. The store wakes
 * the chores afterwards.
 */
export function enqueue(transaction: Transaction, job: NewJob): void {
  const { now } = transaction;
  transaction.insert(TABLES.outbox, { ...job, ...FREE, created_at: now, due_at: now });
}

/**
 * Queues a job outside any ledger commit, unless there is one with the same id. It gives false if
 * the tenant already has too many jobs of this kind.
 */
export async function enqueueOnce(store: Store, tenantId: string, job: NewJob): Promise<boolean> {
  const sql = `INSERT INTO outbox
    (tenant_id, id, kind, lane, payload, created_at, due_at, held_until, attempts)
    SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?6, 0, 0
    WHERE (SELECT count(*) FROM outbox WHERE tenant_id = ?1 AND kind = ?3) < ${LIMITS.queuedClicks}
    ON CONFLICT DO NOTHING`;
  const args = [tenantId, job.id, job.kind, job.lane, JSON.stringify(job.payload), store.clock()];
  const [, stored = []] = await store.write([
    { sql, args },
    { sql: "SELECT 1 FROM outbox WHERE tenant_id = ? AND id = ?", args: [tenantId, job.id] },
  ]);
  return stored.length > 0;
}

const LANE_HELD_UNTIL = `(SELECT max(held_until) FROM outbox
  WHERE tenant_id = job.tenant_id AND lane = job.lane)`;

/** No retry or daily job is put off for longer. Only `announce` waits more, for its approval to expire. */
const LONGEST_DELAY = 1000 * LIMITS.retryAfterSeconds;

/** Finds jobs that were queued, leased or put off while the clock was ahead, and so would be stuck. */
const IS_DATED_AHEAD = `kind <> 'done' AND ?1 + ${CLOCK_SKEW_MS} < max(
  created_at,
  held_until - iif(holder IS NULL, ${LONGEST_DELAY}, ${LEASE}),
  iif(kind = 'announce', 0, due_at - ${LONGEST_DELAY}))`;

/** An instance may still be running the job, so a lease is shortened and not ended. */
const BRING_BACK = `UPDATE outbox SET created_at = min(created_at, ?1), due_at = min(due_at, ?1),
  held_until = min(held_until, iif(holder IS NULL, ?1, ?1 + ${LEASE})) WHERE ${IS_DATED_AHEAD}`;

/** The milliseconds until a job can next run, or Infinity if the outbox is empty. */
async function untilNextJob(store: Store): Promise<number> {
  const sql = `SELECT min(time) FROM (
    SELECT min(due_at) AS time FROM outbox WHERE due_at > ?1
    UNION ALL SELECT ${LANE_HELD_UNTIL} FROM outbox AS job WHERE due_at <= ?1)`;
  const now = store.clock();
  const ahead = `SELECT 1 FROM outbox WHERE ${IS_DATED_AHEAD} LIMIT 1`;
  const [rows, [isAnyAhead] = []] = await store.read(
    [sql, ahead].map((sql) => ({ sql, args: [now] })),
  );
  if (isAnyAhead) {
    await store.write([{ sql: BRING_BACK, args: [now] }]);
    return 0;
  }
  return Math.max(0, Number(rows?.[0]?.[0] ?? Number.POSITIVE_INFINITY) - now);
}

/** Leases the first job of each free lane, starting with the tenants that have least under way. */
async function claim(store: Store, most: number): Promise<JobRow[]> {
  const lease = `UPDATE outbox SET holder = ?2, held_until = ?1 + ${LEASE} WHERE rowid IN (
    SELECT place FROM (
      SELECT rowid AS place, tenant_id, due_at, ${LANE_HELD_UNTIL} AS free_at,
        row_number() OVER (PARTITION BY tenant_id, lane ORDER BY due_at, rowid) AS turn,
        count(holder) OVER (PARTITION BY tenant_id) AS busy
      FROM outbox AS job WHERE due_at <= ?1)
    WHERE turn = 1 AND free_at <= ?1
    ORDER BY busy + row_number() OVER (PARTITION BY tenant_id ORDER BY due_at), due_at LIMIT ?3)`;
  // The leased jobs are selected, and not taken from RETURNING, so that a batch that is resent
  // still gives those that it leased the first time.
  const leased = `SELECT ${TABLES.outbox.columns} FROM outbox WHERE due_at <= ?1 AND holder = ?2`;
  const args = [store.clock(), crypto.randomUUID()];
  const [, rows = []] = await store.write([
    { sql: lease, args: [...args, most] },
    { sql: leased, args },
  ]);
  return rows.map(TABLES.outbox.decode);
}

/**
 * Stores what the job has become, or deletes it. It does nothing if another instance has since
 * taken the lease.
 */
async function release(store: Store, job: JobRow, next: Next): Promise<void> {
  const own = "tenant_id = ? AND id = ? AND holder = ?";
  const identity = [job.tenant_id, job.id, job.holder];
  const { kind, due_at, held_until, attempts, failure, payload } = { ...job, ...FREE, ...next };
  const update = {
    sql: `UPDATE outbox SET holder = NULL, kind = ?, due_at = ?, held_until = ?, attempts = ?,
      failure = ?, payload = ? WHERE ${own}`,
    args: [kind, due_at, held_until, attempts, failure, JSON.stringify(payload), ...identity],
  };
  await store.write([next ? update : { sql: `DELETE FROM outbox WHERE ${own}`, args: identity }]);
}

/**
 * Runs what is due, lanes side by side, so that one tenant's slow host holds up nobody else. Gives
 * the milliseconds until more is due, and leaves no job under way.
 */
export async function drainOutbox(
  { store, stopping }: { store: Store; stopping: AbortSignal },
  run: (job: JobRow) => Promise<Next>,
  report: (error: unknown) => void,
  atOnce: number,
): Promise<number> {
  const underWay = new Set<Promise<void>>();
  let onDone = (): void => {};
  const start = (job: JobRow): void => {
    const work = run(job)
      .then((next) => release(store, job, next))
      .catch(report)
      .finally(() => {
        underWay.delete(work);
        onDone();
      });
    underWay.add(work);
  };
  try {
    for (
      const end = performance.now() + LONGEST_DRAIN;
      performance.now() < end && !stopping.aborted;
    ) {
      const wasIdle = underWay.size === 0;
      const pause = await untilNextJob(store);
      if (pause > 0 && wasIdle) return pause;
      const room = atOnce - underWay.size;
      if (pause === 0 && room > 0) (await claim(store, room)).forEach(start);
      if (underWay.size === 0) continue;
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        onDone = resolve;
        timer = setTimeout(resolve, POLL);
      });
      clearTimeout(timer);
    }
    return 0;
  } finally {
    await Promise.all(underWay);
  }
}
