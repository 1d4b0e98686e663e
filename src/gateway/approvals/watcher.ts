/**
 * Tells those who wait when a request for approval changes. It polls the database, so that a review
 * or a freeze on any instance ends the wait, and one read serves all who wait on this instance.
 */
import { sleep } from "../../base/sleep.ts";
import { CLOCK_SKEW_MS } from "../../base/time.ts";
import type { ApprovalRow } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";

/** A Worker may make 10,000 requests for one call, and a push can wait for an hour. */
const POLL_MS = navigator.userAgent === "Cloudflare-Workers" ? 500 : 250;

/** Gives the indexes, in the list of [tenant, approval, reviews seen], of those that have changed. */
const CHANGED = `SELECT watched.key FROM json_each(?1) AS watched
  CROSS JOIN approvals ON approvals.tenant_id = watched.value->>0 AND approvals.id = watched.value->>1
  CROSS JOIN tenants ON tenants.tenant_id = approvals.tenant_id
  WHERE state <> 'pending' OR expires_at <= ?2 OR freeze IS NOT NULL
    OR approvals.created_at > ?2 + ${CLOCK_SKEW_MS}
    OR json_array_length(reviews) <> watched.value->>2
    OR policy_version <> (SELECT max(version) FROM policies WHERE tenant_id = approvals.tenant_id)`;

export class ApprovalWatcher {
  readonly #store: Store;
  /** By the JSON of what is watched, since many callers can wait for one request. */
  readonly #waiting = new Map<string, Set<AbortController>>();
  #isPolling = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Resolves once the request may differ from this row, the time is up or the signal aborts. */
  async untilChanged(row: ApprovalRow, milliseconds: number, signal: AbortSignal): Promise<void> {
    const watched = JSON.stringify([row.tenant_id, row.id, row.reviews.length]);
    const [waiters, changed] = [
      this.#waiting.get(watched) ?? new Set<AbortController>(),
      new AbortController(),
    ];
    this.#waiting.set(watched, waiters.add(changed));
    if (!this.#isPolling) void this.#poll();
    await sleep(milliseconds, AbortSignal.any([signal, changed.signal]));
    waiters.delete(changed);
    if (waiters.size === 0) this.#waiting.delete(watched);
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    for (await sleep(POLL_MS); this.#waiting.size > 0; await sleep(POLL_MS)) {
      const watched = [...this.#waiting.keys()];
      // If the read fails, every waiter is woken, so that its own next read reports the failure.
      const changed = await this.#store
        .read([{ sql: CHANGED, args: [`[${watched}]`, this.#store.clock()] }])
        .then(([rows = []]) => rows.map(([place]) => watched[Number(place)] as string))
        .catch(() => watched);
      for (const one of changed) for (const waiter of this.#waiting.get(one) ?? []) waiter.abort();
    }
    this.#isPolling = false;
  }
}
