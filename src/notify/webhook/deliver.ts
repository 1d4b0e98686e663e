/** The job that sends a ledger to its webhook: in order, at least once, and never giving up. */
import type { Next } from "../../gateway/chores/outbox.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { nameActors } from "../../gateway/ledger/actors.ts";
import { ledgerSizeOf } from "../../gateway/ledger/tallies.ts";
import { readSecret } from "../../gateway/resources/secrets.ts";
import { readPage } from "../../store/entries.ts";
import type { JobRow } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import { LIMITS } from "../../wire/limits.ts";
import { type Cursor, WEBHOOK } from "./destination.ts";
import { type Destination, type Failure, sendEntry } from "./send.ts";

/** For how long one run starts new messages. With the last one's timeout, that is within a lease. */
const TURN_MS = 5000;
/** After sending, more is likely to follow soon. */
const LOOK_AGAIN_MS = 1000;
/** An idle job sleeps for this long, unless `wakeWebhooks` finds entries for it. */
const IDLE_MS = 3_600_000;
const LONGEST_BACKOFF_MS = 300_000;

function afterFailure(
  now: number,
  attempts: number,
  { text, wait = 0 }: Failure,
): NonNullable<Next> {
  const backoff = Math.min(1000 * 2 ** attempts, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4);
  const due_at = now + Math.round(Math.max(backoff, Math.min(wait, IDLE_MS)));
  return { due_at, attempts: attempts + 1, failure: text };
}

export async function deliverEntries(
  gateway: Gateway,
  job: JobRow,
  report: (error: unknown) => void,
): Promise<Next> {
  const { store, stopping } = gateway;
  const { tenant_id } = job;
  const stored = await readSecret(store, tenant_id, WEBHOOK);
  if (!stored) return null;
  const destination: Destination = JSON.parse(stored);
  const first = (job.payload as Cursor).next;
  const payload = { ...(job.payload as Cursor) };
  const end = performance.now() + TURN_MS;

  for (;;) {
    const page = await readPage(store, tenant_id, payload.next, payload.next + LIMITS.pageSize);
    const actors = await nameActors(store, tenant_id, page);
    for (const { jws } of page) {
      if (performance.now() > end || stopping.aborted) return { due_at: store.clock(), payload };
      const failure = await sendEntry(gateway, destination, jws, actors);
      if (failure) {
        report(
          new Error(`The webhook of tenant ${tenant_id} will be tried again: ${failure.text}`),
        );
        const attempts = payload.next > first ? 0 : job.attempts;
        return { ...afterFailure(store.clock(), attempts, failure), payload };
      }
      payload.next++;
    }
    if (page.length > 0) continue;
    return { due_at: store.clock() + (payload.next > first ? LOOK_AGAIN_MS : IDLE_MS), payload };
  }
}

const IS_BEHIND = `kind = '${WEBHOOK}' AND attempts = 0 AND holder IS NULL AND due_at > ?1 + ${LOOK_AGAIN_MS}
  AND payload->>'next' < ${ledgerSizeOf("outbox.tenant_id")}`;

/** Makes the idle jobs due whose ledgers have grown. While none has, it only reads. */
export async function wakeWebhooks(store: Store): Promise<void> {
  const args = [store.clock()];
  const [found = []] = await store.read([
    { sql: `SELECT 1 FROM outbox WHERE ${IS_BEHIND} LIMIT 1`, args },
  ]);
  if (found.length === 0) return;
  await store.write([{ sql: `UPDATE outbox SET due_at = ?1 WHERE ${IS_BEHIND}`, args }]);
}
