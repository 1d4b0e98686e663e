/** Work that no request waits for. Any number of instances may do it at once. */

import { messageOf } from "../base/errors.ts";
import { HOUR } from "../base/time.ts";
import { drainOutbox, type Next } from "../gateway/chores/outbox.ts";
import { eraseWhatIsOld } from "../gateway/chores/retention.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { tallyCauses } from "../gateway/ledger/causes.ts";
import { tallyLedgers } from "../gateway/ledger/tallies.ts";
import { keepSpendCounted } from "../gateway/spend/count.ts";
import { runJob } from "../notify/slack/jobs.ts";
import { deliverEntries, wakeWebhooks } from "../notify/webhook/deliver.ts";
import type { JobRow } from "../store/schema/tables.ts";
import type { Store } from "../store/store.ts";

/** How soon an instance notices work that another left behind. */
const LONGEST_PAUSE = 10_000;

export type Report = (error: unknown) => void;

const logError: Report = (error) => console.error({ error: messageOf(error) });
const lastErased = new WeakMap<Store, number>();

/**
 * Does what is due, and gives the milliseconds until it should next be called. `report` takes the
 * failures that it has dealt with itself, and `atOnce` bounds the jobs under way.
 */
export async function runChores(
  gateway: Gateway,
  report: Report = logError,
  atOnce = 16,
): Promise<number> {
  const { store } = gateway;
  if (store.stopwatch() - (lastErased.get(store) ?? -HOUR) >= HOUR) {
    await eraseWhatIsOld(store);
    lastErased.set(store, store.stopwatch());
  }
  await gateway.keyUses.save(LONGEST_PAUSE).catch(report);
  await wakeWebhooks(store);
  const run = ({ kind, ...job }: JobRow): Promise<Next> =>
    kind === "webhook"
      ? deliverEntries(gateway, { ...job, kind }, report)
      : runJob(gateway, { ...job, kind }, report);
  const pause = await drainOutbox(gateway, run, report, atOnce);
  const wereBehind = [
    await tallyLedgers(store),
    await tallyCauses(store),
    await keepSpendCounted(store),
  ];
  return Math.min(pause, wereBehind.includes(true) ? 1000 : HOUR);
}

/** For a runtime with timers. It takes over `gateway.wake`, and resolves once that is stopping. */
export async function keepDoingChores(gateway: Gateway, report: Report): Promise<void> {
  const { stopping } = gateway;
  stopping.addEventListener("abort", () => gateway.wake());
  let interrupt = (): void => {};
  gateway.wake = () => interrupt();
  while (!stopping.aborted) {
    // Before the chores, so that a call while they run is not lost.
    const woken = new Promise<void>((resolve) => {
      interrupt = resolve;
    });
    const pause = await runChores(gateway, report).catch((error) => {
      report(error);
      return LONGEST_PAUSE;
    });
    const timer = setTimeout(interrupt, Math.min(pause, LONGEST_PAUSE));
    await woken;
    clearTimeout(timer);
  }
  await gateway.keyUses.save().catch(report);
}
