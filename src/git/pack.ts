/** Opens a pack in memory (gitformat-pack). Every id is one that we hashed ourselves. */
import type { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { type Budget, overLimit } from "./limits.ts";
import {
  type GitObject,
  ID_BYTES,
  makeObject,
  type ObjectFormat,
  type ObjectType,
} from "./objects.ts";
import { applyDelta, Cursor, corrupt } from "./pack-bytes.ts";

const TYPES: Record<number, ObjectType> = { 1: "commit", 2: "tree", 3: "blob", 4: "tag" };
const OFFSET_DELTA = 6;
const ID_DELTA = 7;

/** Finds at least one of the bases that a thin pack lacks, given in the order of their first use. */
export type FindBases = (ids: string[]) => Promise<GitObject[]>;

type Delta = { offset: number; data: Buffer };
/** An object that deltas may be waiting for. One from outside the pack has no offset. */
type Base = { object: GitObject; offset: number | null; depth: number };

/** The pack's own objects by id, without the bases that were found for it. */
export async function readPack(
  pack: Buffer,
  format: ObjectFormat,
  budget: Budget,
  findBases: FindBases = async () => [],
): Promise<Map<string, GitObject>> {
  const { ready, waiting } = await scan(pack, format, budget);
  const objects = new Map<string, GitObject>();
  for (;;) {
    for (let base = ready.pop(); base; base = ready.pop()) {
      const { object, offset, depth } = base;
      if (offset !== null) objects.set(object.id, object);
      for (const key of offset === null ? [object.id] : [object.id, offset]) {
        for (const delta of waiting.get(key) ?? []) {
          if (depth >= budget.limits.deltaDepth) throw overLimit(budget.limits, "deltaDepth");
          const data = applyDelta(object.data, delta.data, budget);
          const result = makeObject(object.type, data, format);
          ready.push({ object: result, offset: delta.offset, depth: depth + 1 });
          await budget.yieldAfter(data.length);
        }
        waiting.delete(key);
      }
    }
    if (waiting.size === 0) return objects;
    const missing = [...waiting.keys()].filter((key) => typeof key === "string");
    for (const object of await findBases(missing)) {
      if (waiting.has(object.id)) ready.push({ object, offset: null, depth: 0 });
    }
    if (ready.length === 0) throw corrupt("a delta's base is missing");
  }
}

/** Inflates every entry. Deltas are filed under their base's offset or id. */
async function scan(pack: Buffer, format: ObjectFormat, budget: Budget) {
  const content = pack.subarray(0, -ID_BYTES[format]);
  const cursor = new Cursor(content);
  const header = cursor.take(12);
  if (header.toString("latin1", 0, 8) !== "PACK\0\0\0\x02") throw corrupt("it has no header");
  if (!createHash(format).update(content).digest().equals(pack.subarray(content.length))) {
    throw corrupt("its checksum is wrong, or it is cut short");
  }
  const count = header.readUInt32BE(8);
  budget.spend("objects", count);

  const ready: Base[] = [];
  const waiting = new Map<number | string, Delta[]>();
  const offsets = new Set<number>();
  const baseOf = (kind: number, offset: number) => {
    if (kind === ID_DELTA) return cursor.take(ID_BYTES[format]).toString("hex");
    if (kind !== OFFSET_DELTA) throw corrupt("an object has an unknown type");
    const start = offset - cursor.distance();
    if (!offsets.has(start)) throw corrupt("a delta's base is not an earlier object");
    return start;
  };
  while (offsets.size < count) {
    const offset = cursor.at;
    const first = cursor.byte();
    const kind = (first >> 4) & 7;
    const size = (first & 15) + (first < 0x80 ? 0 : 16 * cursor.size());
    budget.spendObject(size);
    const type = TYPES[kind];
    if (type) {
      ready.push({ object: makeObject(type, cursor.inflate(size), format), offset, depth: 0 });
    } else {
      const base = baseOf(kind, offset);
      const deltas = waiting.get(base) ?? [];
      deltas.push({ offset, data: cursor.inflate(size) });
      waiting.set(base, deltas);
    }
    offsets.add(offset);
    await budget.yieldAfter(size);
  }
  if (!cursor.done) throw corrupt("data follows its last object");
  return { ready, waiting };
}
