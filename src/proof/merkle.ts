/**
 * The Merkle tree of RFC 6962. A ledger can grow past 2^32 entries, where JavaScript's bit
 * operators fail, so this file uses plain arithmetic.
 */
import { type Data, sha256 } from "./bytes.ts";

export type Hash = Uint8Array;

/** The leaves from `start` up to, but not including, `end`. */
export type Range = readonly [start: number, end: number];

/** The perfect subtree of 2^level leaves whose last leaf is `last`. */
export interface Subtree {
  last: number;
  level: number;
}

const LEAF = Uint8Array.of(0);
const NODE = Uint8Array.of(1);

export function leafHash(data: Data): Hash {
  return sha256(LEAF, data);
}

export function nodeHash(left: Hash, right: Hash): Hash {
  return sha256(NODE, left, right);
}

/** The root of a range, from the hashes of the subtrees that `subtreesOf` lists for it. */
export function rootOf(subtrees: readonly Hash[]): Hash {
  if (subtrees.length === 0) return sha256();
  return subtrees.reduceRight((right, left) => nodeHash(left, right));
}

/** The height of the largest perfect subtree that has at most this many leaves. */
function levelWithin(leaves: number): number {
  let level = 0;
  while (2 ** (level + 1) <= leaves) level++;
  return level;
}

/** The perfect subtrees that make up a range of the tree, largest first. */
export function subtreesOf([start, end]: Range): Subtree[] {
  if (start === end) return [];
  const level = levelWithin(end - start);
  const next = start + 2 ** level;
  return [{ last: next - 1, level }, ...subtreesOf([next, end])];
}

/**
 * A tree that can only be appended to. It keeps just the roots of its perfect subtrees, which is
 * all that appending needs.
 */
export class Frontier {
  size: number;
  readonly #edge: Hash[];

  /** `edge` holds the hashes of `subtreesOf([0, size])`. */
  constructor(size = 0, edge: Hash[] = []) {
    this.size = size;
    this.#edge = edge;
  }

  /** Adds a leaf. Returns the hashes of the subtrees that it completes, by level. */
  append(leaf: Hash): Hash[] {
    const completed = [leaf];
    let top = leaf;
    for (let index = this.size; index % 2 === 1; index = (index - 1) / 2) {
      top = nodeHash(this.#edge.pop() as Hash, top);
      completed.push(top);
    }
    this.#edge.push(top);
    this.size++;
    return completed;
  }

  root(): Hash {
    return rootOf(this.#edge);
  }
}

function splitOf([start, end]: Range): number {
  return start + 2 ** levelWithin(end - start - 1);
}

/** The ranges whose roots prove that a leaf is in a tree (section 2.1.1). */
export function inclusionPath(index: number, [start, end]: Range): Range[] {
  if (end - start === 1) return [];
  const split = splitOf([start, end]);
  return index < split
    ? [...inclusionPath(index, [start, split]), [split, end]]
    : [...inclusionPath(index, [split, end]), [start, split]];
}

/** The ranges whose roots prove that a tree extends its first `oldSize` leaves (section 2.1.2). */
export function consistencyPath(oldSize: number, [start, end]: Range): Range[] {
  if (oldSize === end) return start === 0 ? [] : [[start, end]];
  const split = splitOf([start, end]);
  return oldSize <= split
    ? [...consistencyPath(oldSize, [start, split]), [split, end]]
    : [...consistencyPath(oldSize, [split, end]), [start, split]];
}
