/** A tenant's Merkle tree, as the ledger's rows hold it. */
import { Buffer } from "node:buffer";
import { Frontier, type Hash, type Range, rootOf, subtreesOf } from "../proof/merkle.ts";
import type { Rows, Statement } from "./database.ts";

export function packNodes(hashes: Hash[]): string {
  return Buffer.concat(hashes).toString("base64");
}

/** The hash at `level` of a row's nodes; or, for -1, the highest. */
function nodeAt(nodes: unknown, level: number): Hash {
  const hash = Buffer.from(String(nodes), "base64")
    .subarray(32 * level)
    .subarray(0, 32);
  if (hash.length !== 32) throw new Error("The ledger lacks a node of its tree");
  return hash;
}

const SIZE = "SELECT coalesce(max(seq) + 1, 0) FROM ledger WHERE tenant_id = ?1";

export function selectSize(tenantId: string): Statement {
  return { sql: SIZE, args: [tenantId] };
}

/** The rows that end the tree's perfect subtrees: clear the size's lowest bit to reach the next. */
export function selectEdge(tenantId: string): Statement {
  const sql = `WITH RECURSIVE ends(size) AS (
      ${SIZE} UNION ALL SELECT size & (size - 1) FROM ends WHERE size > 0
    )
    SELECT size, nodes FROM ends CROSS JOIN ledger ON tenant_id = ?1 AND seq = size - 1
    ORDER BY size`;
  return { sql, args: [tenantId] };
}

export interface Tip {
  tree: Frontier;
  lastLeaf: Hash | null;
}

export function readEdge(rows: Rows): Tip {
  const [size = 0, lastNodes] = rows.at(-1) ?? [];
  if (rows.length !== subtreesOf([0, Number(size)]).length) {
    throw new Error("The ledger lacks an entry. Restore the database from a backup");
  }
  const edge = rows.map(([, nodes]) => nodeAt(nodes, -1));
  return {
    tree: new Frontier(Number(size), edge),
    lastLeaf: lastNodes ? nodeAt(lastNodes, 0) : null,
  };
}

/** The rows that `readRoots` needs for these ranges. */
export function selectNodes(tenantId: string, ranges: Range[]): Statement {
  const seqs = [...new Set(ranges.flatMap(subtreesOf).map(({ last }) => last))];
  const sql = `SELECT seq, nodes FROM ledger
    WHERE tenant_id = ? AND seq IN (SELECT value FROM json_each(?))`;
  return { sql, args: [tenantId, JSON.stringify(seqs)] };
}

export function readRoots(rows: Rows, ranges: Range[]): Hash[] {
  const nodes = new Map(rows.map(([seq, packed]) => [seq, packed]));
  return ranges.map((range) =>
    rootOf(subtreesOf(range).map(({ last, level }) => nodeAt(nodes.get(last) ?? "", level))),
  );
}
