/**
 * The entries of a tenant's newest permits that have no outcome yet. They are kept from one batch
 * to the next, unlike other entries, so that redeeming and reporting need no read.
 */
import type { EntryRow } from "../schema/tables.ts";
import { BY, type Lookup } from "./lookups.ts";
import type { Draft } from "./transaction.ts";

/** Several hundred permits. An older one is read from the database again. */
const MOST_BYTES = 1024 * 1024;

interface OpenPermit {
  decision: EntryRow;
  /** The entries that followed the decision, newest first. */
  steps: EntryRow[];
  bytes: number;
}

export class OpenPermits {
  bytes = 0;
  /** Oldest first. */
  readonly #permits = new Map<string, OpenPermit>();
  readonly #ended: string[] = [];

  find(lookup: Lookup, id: string): EntryRow[] | undefined {
    if (lookup === BY.permit) return this.#permits.get(id)?.steps;
    const decision = lookup === BY.entry && this.#permits.get(id)?.decision;
    return decision ? [decision] : undefined;
  }

  /** Must be shown every entry that the writer appends. */
  note({ row: entry, text }: Draft): void {
    if (entry.effective_verdict === "permit") {
      // With room for its signature, its redemption, and what a row takes beyond its text.
      const bytes = 3 * text.length;
      this.#permits.set(entry.id, { decision: entry, steps: [], bytes });
      this.bytes += bytes;
    } else if (entry.permit_id) {
      this.#permits.get(entry.permit_id)?.steps.unshift(entry);
    }
    if (entry.kind.startsWith("outcome")) this.#ended.push(entry.permit_id as string);
  }

  /** Called once a batch is decided. A request that needs a dropped permit waits for that commit, and reads it. */
  trim(): void {
    for (const id of this.#ended.splice(0)) this.#drop(id);
    for (const id of this.#permits.keys()) {
      if (this.bytes <= MOST_BYTES) break;
      this.#drop(id);
    }
  }

  #drop(id: string): void {
    this.bytes -= this.#permits.get(id)?.bytes ?? 0;
    this.#permits.delete(id);
  }
}
