/** When each key was last used. A request only notes it in memory, and chores save the notes together. */
import type { Store } from "../../store/store.ts";

type Use = [tenantId: string, keyId: string, first: number, last: number];

const USES_A_WRITE = 1000;

/**
 * A key that has ended can still be found in a cache, so uses after its end are not counted. A
 * stored time in the future came from a wrong clock, and is overwritten.
 */
const SAVE = `UPDATE api_keys
  SET last_used_at = min(used.last, coalesce(revoked_at, used.last), coalesce(expires_at, used.last))
  FROM (SELECT value->>0 AS tenant, value->>1 AS key_id, value->>2 AS first, value->>3 AS last
    FROM json_each(?1)) AS used
  WHERE api_keys.tenant_id = used.tenant AND api_keys.id = used.key_id
    AND (used.last > coalesce(last_used_at, 0) OR last_used_at > ?2)
    AND used.first <= coalesce(revoked_at, used.first) AND used.first < coalesce(expires_at, ?2 + 1)`;

export class KeyUses {
  readonly #store: Store;
  #unsaved = new Map<string, Use>();
  #savedAt: number;

  constructor(store: Store) {
    this.#store = store;
    this.#savedAt = store.stopwatch();
  }

  note({ tenant_id, id }: { tenant_id: string; id: string }): void {
    const now = this.#store.clock();
    const first = this.#unsaved.get(id)?.[2] ?? now;
    this.#unsaved.set(id, [tenant_id, id, first, now]);
  }

  /** Does nothing if it last saved less than `pause` milliseconds ago. A failure loses only these notes. */
  async save(pause = 0): Promise<void> {
    const store = this.#store;
    if (store.stopwatch() - this.#savedAt < pause) return;
    const uses = [...this.#unsaved.values()];
    [this.#unsaved, this.#savedAt] = [new Map(), store.stopwatch()];
    while (uses.length > 0) {
      const args = [JSON.stringify(uses.splice(0, USES_A_WRITE)), store.clock()];
      await store.write([{ sql: SAVE, args }]);
    }
  }
}
