/** One request's view of its tenant, and the changes that it wants. Nothing here waits. */

import { Buffer } from "node:buffer";
import { isoTime } from "../../base/time.ts";
import type { Envelope } from "../../proof/entry.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import { newId } from "../ids.ts";
import type { EntryRow, TenantRow } from "../schema/tables.ts";
import type { State } from "./load.ts";
import { BY, type Lookup, type Need, TABLES } from "./lookups.ts";
import type { AnyRow, Table } from "./table.ts";

/** Ends a request's attempt. The writer loads the rows, and runs the request again. */
export class NotLoaded {
  readonly needs: Need[];

  constructor(needs: Need[]) {
    this.needs = needs;
  }
}

/** A row to write, and the same row as the database has it, if it is there and was loaded. */
export interface Change {
  row: AnyRow;
  stored: AnyRow | undefined;
}

/** What a commit will write, by table and key. */
export type Changes = Map<Table, Map<unknown, Change>>;

export function entriesIn(changes: Changes): EntryRow[] {
  return [...(changes.get(TABLES.ledger)?.values() ?? [])].map(({ row }) => row as EntryRow);
}

/** An entry that is not signed yet. Until it is, its row's `jws` and `nodes` are empty. */
export interface Draft {
  row: EntryRow;
  /** Its claims as JSON, with null for `prev`. */
  text: string;
  /** The answer that is to get the entry as its receipt. */
  answer: { receipt: string } | undefined;
}

/** The most characters that a JWS's header, signature and link add to its encoded claims. */
const AROUND_CLAIMS = 256;

type Searchable = Pick<EntryRow, "agent_id" | "verdict" | "effective_verdict" | "permit_id">;

/**
 * Reads show the tenant as the requests before this one left it; they do not show this one's own
 * changes. Those reach the cache only through `apply`, so a request that throws leaves nothing.
 */
export class Transaction {
  readonly tenantId: string;
  readonly now: number;
  readonly appended: Draft[] = [];
  readonly #actor: string;
  readonly #state: State;
  readonly #staged: [Table, AnyRow, isNew: boolean][] = [];
  #nextId: string | undefined;

  constructor(state: State, tenantId: string, actor: string, now: number) {
    this.tenantId = tenantId;
    this.now = now;
    this.#actor = actor;
    this.#state = state;
  }

  /** The rows, newest first. Never change one: pass a copy to `update`. */
  all<Row extends AnyRow>(lookup: Lookup<Row>, value: string): Readonly<Row>[] {
    const rows = this.#state.cache.find(lookup, value);
    if (!rows) throw new NotLoaded([[lookup, value]]);
    // An entry that is not signed yet cannot be read, so the request waits for a later batch.
    if (rows.some(({ jws }) => jws === "")) throw new NotLoaded([]);
    return rows as Row[];
  }

  one<Row extends AnyRow>(lookup: Lookup<Row>, value: string): Readonly<Row> | undefined {
    return this.all(lookup, value)[0];
  }

  /** Has all of these loaded in one read, where finding each would cost a read of its own. */
  load(needs: Need[]): void {
    const lacking = needs.filter(([lookup, value]) => !this.#state.cache.find(lookup, value));
    if (lacking.length > 0) throw new NotLoaded(lacking);
  }

  /** For a need that the work lists as `unlikely`. Undefined may only mean that it was not read. */
  ifLoaded<Row extends AnyRow>(lookup: Lookup<Row>, value: string): Readonly<Row> | undefined {
    return this.#state.cache.find(lookup, value)?.[0] as Row | undefined;
  }

  get tenant(): Readonly<TenantRow> | undefined {
    return this.one(BY.tenant, this.tenantId);
  }

  /** The key that signs. */
  get kid(): string {
    return this.#state.signer.kid;
  }

  /** The id and place of the next entry, which whatever that entry creates takes as its own. */
  get next(): { id: string; seq: number } {
    this.#nextId ??= newId(this.now);
    return { id: this.#nextId, seq: this.#state.nextSeq + this.appended.length };
  }

  insert<Row extends AnyRow>(table: Table<Row>, row: Omit<Row, "tenant_id">): Row {
    const whole: AnyRow = { ...row, tenant_id: this.tenantId };
    this.#staged.push([table, whole, true]);
    return whole as Row;
  }

  update<Row extends AnyRow>(table: Table<Row>, row: NoInfer<Row>): Row {
    this.#staged.push([table, row, false]);
    return row;
  }

  /** Adds an entry to the ledger. It is signed with the rest of its batch. */
  append(kind: string, claims: object, searchable: Partial<Searchable> = {}): void {
    const { id, seq } = this.next;
    const envelope: Envelope = {
      kind,
      tenant_id: this.tenantId,
      seq,
      id,
      time: isoTime(this.now),
      actor: this.#actor,
      prev: null,
    };
    // The envelope comes first in the text, and no claim can replace a part of it.
    const text = JSON.stringify({ ...envelope, ...claims, ...envelope });
    if ((4 * Buffer.byteLength(text)) / 3 + AROUND_CLAIMS > LIMITS.receiptBytes) {
      const message = `The receipt for this would be over ${LIMITS.receiptBytes} bytes. Send less at once.`;
      throw new ApiError("BODY_TOO_LARGE", message);
    }
    const row: EntryRow = {
      tenant_id: this.tenantId,
      seq,
      id,
      time: this.now,
      kind,
      agent_id: searchable.agent_id ?? null,
      verdict: searchable.verdict ?? null,
      effective_verdict: searchable.effective_verdict ?? null,
      permit_id: searchable.permit_id ?? null,
      nodes: "",
      jws: "",
    };
    this.#staged.push([TABLES.ledger, row, true]);
    this.appended.push({ row, text, answer: undefined });
    this.#nextId = undefined;
  }

  /**
   * Makes the entry that was appended last the answer's receipt. That is filled in when the entry is
   * signed, so `run` must return this very object, and not a copy.
   */
  withReceipt<Answer extends object>(answer: Answer): Answer & { receipt: string } {
    const whole = Object.assign(answer, { receipt: "" });
    (this.appended.at(-1) as Draft).answer = whole;
    return whole;
  }

  /** Shows the changes to the requests that follow, and adds them to the commit. */
  apply(changes: Changes): void {
    const state = this.#state;
    if (this.#staged.length > 0 && this.appended.length === 0) {
      throw new Error("A change needs an entry, or other writers would not notice it");
    }
    for (const [table, row, isNew] of this.#staged) {
      const [key, ofTable] = [
        row[table.key] as string,
        changes.get(table) ?? new Map<unknown, Change>(),
      ];
      const { stored } = ofTable.get(key) ?? {
        stored: isNew ? undefined : state.cache.get(table, key),
      };
      changes.set(table, ofTable.set(key, { row, stored }));
      if (isNew) state.cache.insert(table, row);
      else state.cache.set(table, row);
    }
    for (const draft of this.appended) state.cache.openPermits.note(draft);
    state.nextSeq += this.appended.length;
  }
}
