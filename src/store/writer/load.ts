/**
 * Reads what a writer lacks, all of it at one size of the ledger. That takes one batch, or several
 * that each check the size where a server cannot send so much at once.
 */
import type { PrivateSigner } from "../../proof/signer.ts";
import { isTooLarge, type Rows, type Statement } from "../database.ts";
import { type Keyring, SELECT_SIGNING_KEY } from "../secrets/keyring.ts";
import { readEdge, selectEdge, selectSize, type Tip } from "../tree.ts";
import { Cache } from "./cache.ts";
import { BY, type Need } from "./lookups.ts";

export interface State extends Tip {
  readonly signer: PrivateSigner;
  readonly cache: Cache;
  /** Ahead of the tree by the entries that are not signed yet. */
  nextSeq: number;
}

/** With `canSplit`, an answer that is too large fails at once, and is not asked for again. */
type Read = (statements: Statement[], canSplit: boolean) => Promise<Rows[]>;

/** Undefined if the database cannot send that much at once, and the caller can ask for less. */
async function readOrSplit(
  read: Read,
  statements: Statement[],
  canSplit: boolean,
): Promise<Rows[] | undefined> {
  try {
    return await read(statements, canSplit);
  } catch (error) {
    if (canSplit && isTooLarge(error)) return undefined;
    throw error;
  }
}

/** The statements for some needs, and a function that puts their results into a cache. */
function plan(
  tenantId: string,
  needs: Need[],
  now: number,
): [Statement[], (cache: Cache, all: Rows[]) => void] {
  const queries = [...Map.groupBy(needs, ([lookup]) => lookup)].flatMap(([lookup, group]) => {
    const values = [...new Set(group.map(([, value]) => value))];
    const args = [tenantId, JSON.stringify(values)];
    return lookup.queries.map(([table, sql], index) => ({
      statement: { sql, args: sql.includes("?3") ? [...args, now] : args },
      fill(cache: Cache, found: Rows): void {
        const rows = found.map(table.decode);
        if (index > 0) {
          for (const row of rows) cache.set(table, row);
          return;
        }
        const groups = Map.groupBy(rows, (row) => row[lookup.column]);
        for (const value of values) cache.remember([lookup, value], groups.get(value) ?? []);
      },
    }));
  });
  const fill = (cache: Cache, all: Rows[]): void => {
    for (const [index, query] of queries.entries()) query.fill(cache, all[index] ?? []);
  };
  return [queries.map(({ statement }) => statement), fill];
}

/** Undefined if it took several reads, and another writer committed between them. */
export async function loadState(
  read: Read,
  keyring: Keyring,
  tenantId: string,
  needs: Need[],
  now: number,
): Promise<State | undefined> {
  const [statements, fill] = plan(tenantId, [[BY.tenant, tenantId], ...needs], now);
  const all = await readOrSplit(
    read,
    [selectEdge(tenantId), SELECT_SIGNING_KEY, ...statements],
    needs.length > 0,
  );
  if (!all) {
    const state = await loadState(read, keyring, tenantId, [], now);
    return state && (await loadMore(read, state, tenantId, needs)) ? state : undefined;
  }
  const [edge = [], key = [], ...rest] = all;
  const cache = new Cache(now);
  fill(cache, rest);
  const { tree, lastLeaf } = readEdge(edge);
  return { tree, lastLeaf, nextSeq: tree.size, signer: await keyring.open(key), cache };
}

/** Adds to a state with no uncommitted change. False if another writer has made it stale. */
export async function loadMore(
  read: Read,
  state: State,
  tenantId: string,
  needs: Need[],
): Promise<boolean> {
  const [statements, fill] = plan(tenantId, needs, state.cache.time);
  const all = await readOrSplit(read, [selectSize(tenantId), ...statements], needs.length > 1);
  if (!all) {
    const half = Math.ceil(needs.length / 2);
    const load = (some: Need[]): Promise<boolean> =>
      loadMore(
        read,
        state,
        tenantId,
        some.filter(([lookup, value]) => !state.cache.find(lookup, value)),
      );
    return (await load(needs.slice(0, half))) && load(needs.slice(half));
  }
  const [size, ...rest] = all;
  if (size?.[0]?.[0] !== state.tree.size) return false;
  fill(state.cache, rest);
  return true;
}
