import { nextTurn } from "../../base/sleep.ts";
import { DAY } from "../../base/time.ts";
import type { Statement } from "../../store/database.ts";
import type { Store } from "../../store/store.ts";
import { DEFAULT_SETTINGS } from "../../wire/tenants.ts";

/**
 * Notes the clock's reading. A reading is confirmed once the clock has gone on from it for a day.
 * If the clock steps back below it first, it is dropped, so a brief error is never confirmed.
 */
const NOTE_READING = `INSERT INTO clock_readings (id, noted, confirmed) VALUES (1, ?1, 0)
  ON CONFLICT DO UPDATE SET noted = ?1, confirmed = iif(?1 < noted, min(confirmed, ?1), noted)
  WHERE ?1 < noted OR ?1 >= noted + ${DAY}`;

const CONFIRMED = "(SELECT confirmed FROM clock_readings)";

/** What reviewers were shown, once its tenant's retention time is over. The digests stay. */
const OLD_EXHIBITS = `DELETE FROM exhibits WHERE rowid IN (
  SELECT exhibits.rowid FROM tenants CROSS JOIN exhibits USING (tenant_id)
  WHERE exhibits.created_at <= ${CONFIRMED}
    - ${DAY} * coalesce(tenants.settings->>'retention_days', ${DEFAULT_SETTINGS.retention_days})
  LIMIT 500) RETURNING 1`;

/**
 * The answers to doors' own retry keys. The time in an id is by the door's clock, so `created_at`
 * must be old too.
 */
const OLD_RETRIES = `DELETE FROM replays WHERE rowid IN (
  SELECT replays.rowid FROM tenants CROSS JOIN replays USING (tenant_id)
  WHERE id BETWEEN '~' AND printf('~%012x', ${CONFIRMED}) AND replays.created_at <= ${CONFIRMED}
  LIMIT 500) RETURNING 1`;

const OLD_KEPT_ARGUMENTS = `DELETE FROM kept_arguments WHERE rowid IN (
  SELECT kept.rowid FROM tenants CROSS JOIN kept_arguments AS kept USING (tenant_id)
  WHERE kept.created_at <= ?1 - ${DAY} * coalesce(tenants.settings->>'keep_arguments_days', 0)
  LIMIT 500) RETURNING 1`;

async function eraseAll(store: Store, statement: Statement): Promise<void> {
  for (let erased = 1; erased > 0; ) {
    await nextTurn();
    erased = (await store.write([statement]))[0]?.length ?? 0;
  }
}

/** Erasing cannot be undone, so it goes by the confirmed time, which is a day or two behind the clock. */
export async function eraseWhatIsOld(store: Store): Promise<void> {
  await store.write([{ sql: NOTE_READING, args: [store.clock()] }]);
  await eraseAll(store, { sql: OLD_EXHIBITS });
  await eraseAll(store, { sql: OLD_RETRIES });
  // These only serve `policy replay`, so they go by the clock as it is: too early is better than too late.
  await eraseAll(store, { sql: OLD_KEPT_ARGUMENTS, args: [store.clock()] });
}
