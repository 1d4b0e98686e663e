/** Finds whose an API key is. */

import { randomBytes } from "node:crypto";
import { eq, inArray } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import { nextTurn } from "../../base/sleep.ts";
import { sha256Hex } from "../../proof/bytes.ts";
import { apiKeys, type KeyRow, type TenantRow, tenants } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import { busy } from "../../store/writer/writer.ts";
import { LIMITS } from "../../wire/limits.ts";
import { type Caller, callerOf, checkStanding, invalidKey } from "../caller.ts";
import { sqlList } from "../queries.ts";

const API_KEY = /^aps_live_[0-9a-f]{64}$/;
const REMEMBERED = 10_000;

/** 224 random bits, after a hint of the tenant by which a front door can route without a lookup. */
export function newApiKey(tenantId: string): { api_key: string; hash: string } {
  const api_key = `aps_live_${tenantId.slice(-8)}${randomBytes(28).toString("hex")}`;
  return { api_key, hash: sha256Hex(api_key) };
}

type Found = { key: KeyRow; status: TenantRow["status"] }[];

export class Directory {
  readonly #store: Store;
  readonly #known = new LRUCache<string, Caller>({ max: REMEMBERED });
  #gathering: { hashes: Set<string>; found: Promise<Found> } | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The key's holder, who may since have lost it. Enough for a change, which checks again. */
  async recall(apiKey: string): Promise<Caller> {
    return this.#known.get(sha256Hex(apiKey)) ?? this.confirm(apiKey);
  }

  /** The key's holder, by what the database says now. */
  async confirm(apiKey: string): Promise<Caller> {
    if (!API_KEY.test(apiKey)) throw invalidKey();
    const hash = sha256Hex(apiKey);
    const found = (await this.#lookUp(hash)).find(({ key }) => key.hash === hash);
    this.#known.delete(hash);
    if (!found) throw invalidKey();
    checkStanding(found.key, found, this.#store.clock());

    const caller = callerOf(found.key);
    this.#known.set(hash, caller);
    return caller;
  }

  /** Requests that arrive together share one read. None joins a read that has already begun. */
  #lookUp(hash: string): Promise<Found> {
    if (!this.#gathering) {
      const hashes = new Set<string>();
      const found = nextTurn().then(() => {
        this.#gathering = undefined;
        return this.#store.query
          .select({ key: apiKeys, status: tenants.status })
          .from(apiKeys)
          .innerJoin(tenants, eq(tenants.tenant_id, apiKeys.tenant_id))
          .where(inArray(apiKeys.hash, sqlList([...hashes])));
      });
      this.#gathering = { hashes, found };
    }
    if (this.#gathering.hashes.size >= LIMITS.queuedRequests) throw busy();
    this.#gathering.hashes.add(hash);
    return this.#gathering.found;
  }
}
