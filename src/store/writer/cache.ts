import { LIMITS } from "../../wire/limits.ts";
import type { DelegationRow } from "../schema/tables.ts";
import { BY, type Lookup, type Need, TABLES } from "./lookups.ts";
import { OpenPermits } from "./open-permits.ts";
import type { AnyRow, Table } from "./table.ts";

function within<Key, Inner>(maps: Map<Key, Map<string, Inner>>, key: Key): Map<string, Inner> {
  const map = maps.get(key) ?? new Map();
  maps.set(key, map);
  return map;
}

/** What a writer knows of one tenant's rows, all as of one size of the ledger. */
export class Cache {
  /** Roughly the bytes that were ever added. */
  weight = 0;
  readonly openPermits = new OpenPermits();
  readonly #rows = new Map<Table, Map<string, AnyRow>>();
  /** The keys of the rows that each lookup found, by the value looked for. */
  readonly #found = new Map<Lookup, Map<string, string[]>>();

  #time: number;

  constructor(now: number) {
    this.#time = now;
  }

  /** When the latest batch began. Delegations that had expired by then may have been left out. */
  get time(): number {
    return this.#time;
  }

  startBatch(now: number): void {
    // After the clock steps back, some that were left out are in force again.
    if (now < this.#time) this.#drop(TABLES.delegations);
    this.#time = now;
  }

  /** The rows, newest first; or undefined if only the database can tell. */
  find(lookup: Lookup, value: string): AnyRow[] | undefined {
    const kept = this.openPermits.find(lookup, value);
    if (kept) return kept;
    const rows = this.#rows.get(lookup.table);
    const row = lookup.column === lookup.table.key && rows?.get(value);
    if (row) return [row];
    return this.#found
      .get(lookup)
      ?.get(value)
      ?.map((key) => rows?.get(key) as AnyRow);
  }

  get(table: Table, key: string): AnyRow | undefined {
    return this.#rows.get(table)?.get(key);
  }

  set(table: Table, row: AnyRow): void {
    const rows = within(this.#rows, table);
    const key = row[table.key] as string;
    if (!table.isBrief && !rows.has(key)) this.weight += 200 + JSON.stringify(row).length;
    rows.set(key, row);
  }

  /** Adds a row that is not in the database yet, also to the lookups that will find it. */
  insert(table: Table, row: AnyRow): void {
    for (const [lookup, found] of this.#found) {
      if (lookup.table !== table || !lookup.findsNewRows) continue;
      found.get(row[lookup.column] as string)?.unshift(row[table.key] as string);
    }
    this.set(table, row);
    if (table === TABLES.delegations) this.#shedExpired(row as DelegationRow);
  }

  /** An agent's list grows with each grant. Once many in it have expired, it is loaded anew. */
  #shedExpired({ child_agent_id, created_at }: DelegationRow): void {
    const held = (this.find(BY.delegatee, child_agent_id) ?? []) as DelegationRow[];
    const expired = held.filter(({ ends_at }) => ends_at <= created_at);
    if (expired.length <= LIMITS.expiredRecalled.count) return;
    this.#found.get(BY.delegatee)?.delete(child_agent_id);
    this.#found.get(BY.lastExpired)?.delete(child_agent_id);
  }

  /** Records all that the database holds for a need, even if that is nothing. */
  remember([lookup, value]: Need, rows: AnyRow[]): void {
    const { table } = lookup;
    for (const row of rows) this.set(table, row);
    const newestFirst = rows.toSorted((a, b) => Number(b.seq ?? 0) - Number(a.seq ?? 0));
    within(this.#found, lookup).set(
      value,
      newestFirst.map((row) => row[table.key] as string),
    );
    if (!table.isBrief) this.weight += 100 + value.length;
  }

  endBatch(): void {
    this.openPermits.trim();
    // Only the database knows which delegations a cascade marks.
    if (this.#rows.get(TABLES.cascades)?.size) this.#drop(TABLES.delegations);
    for (const [table, rows] of this.#rows) if (table.isBrief) rows.clear();
    for (const [{ table }, found] of this.#found) if (table.isBrief) found.clear();
  }

  #drop(table: Table): void {
    this.#rows.delete(table);
    for (const lookup of this.#found.keys()) if (lookup.table === table) this.#found.delete(lookup);
  }
}
