/** The encodings inside a pack: numbers, zlib streams and deltas (gitformat-pack). */
import { Buffer } from "node:buffer";
import { inflateSync } from "node:zlib";
import { GitError } from "./errors.ts";
import type { Budget } from "./limits.ts";

export function corrupt(fault: string): GitError {
  return new GitError("INVALID_PACK", `The pack is corrupt: ${fault}. Run git fsck, and retry.`);
}

/** A position in some bytes, which cannot pass their end. */
export class Cursor {
  at = 0;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get done(): boolean {
    return this.at === this.#bytes.length;
  }

  byte(): number {
    const byte = this.#bytes[this.at++];
    if (byte === undefined) throw corrupt("it is cut short");
    return byte;
  }

  take(length: number): Buffer {
    this.at += length;
    if (this.at > this.#bytes.length) throw corrupt("it is cut short");
    return this.#bytes.subarray(this.at - length, this.at);
  }

  /** Seven bits a byte, lowest first. */
  size(): number {
    for (let size = 0, scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.byte();
      size += (byte & 0x7f) * scale;
      if (byte < 0x80) return size;
    }
    throw corrupt("a size is too long");
  }

  /** How far back an offset delta's base starts: highest bits first, with no two spellings. */
  distance(): number {
    for (let distance = -1; distance < 2 ** 42; ) {
      const byte = this.byte();
      distance = (distance + 1) * 128 + (byte & 0x7f);
      if (byte < 0x80) return distance;
    }
    throw corrupt("an offset is too long");
  }

  /** A zlib stream of unstated length, which must give exactly `size` bytes. */
  inflate(size: number): Buffer {
    // Workerd copies its input, so the rest of the pack for each object would take quadratic time.
    // No compressor grows data by a quarter.
    const window = this.#bytes.subarray(this.at, this.at + size + Math.ceil(size / 4) + 256);
    // A small result would otherwise keep a chunk of 16 KiB alive.
    const options = { info: true, maxOutputLength: size + 1, chunkSize: Math.max(64, size + 1) };
    let result: { buffer: Buffer; engine: { bytesWritten: number } };
    try {
      result = inflateSync(window, options) as unknown as typeof result;
    } catch {
      throw corrupt("an object does not inflate to its stated size");
    }
    if (result.buffer.length !== size) throw corrupt("an object is not of its stated size");
    this.at += result.engine.bytesWritten;
    return result.buffer;
  }
}

export function applyDelta(base: Buffer, delta: Buffer, budget: Budget): Buffer {
  const cursor = new Cursor(delta);
  if (cursor.size() !== base.length) throw corrupt("a delta does not fit its base");
  const size = cursor.size();
  budget.spend("inflatedBytes", size);
  const result = Buffer.alloc(size);
  let filled = 0;
  for (let count = 1; !cursor.done; count++) {
    if (count % 4 === 0) budget.spend("steps");
    const order = cursor.byte();
    if (order === 0) throw corrupt("a delta holds a reserved instruction");
    const piece = order < 0x80 ? cursor.take(order) : copied(base, order, cursor);
    if (filled + piece.length > size) throw corrupt("a delta is over its stated size");
    result.set(piece, filled);
    filled += piece.length;
  }
  if (filled < size) throw corrupt("a delta is short of its stated size");
  return result;
}

/** The low seven bits of `order` say which bytes of the offset and the length follow. */
function copied(base: Buffer, order: number, cursor: Cursor): Buffer {
  const number = (firstBit: number, bytes: number) => {
    let value = 0;
    for (let index = 0; index < bytes; index++) {
      if (order & (1 << (firstBit + index))) value += cursor.byte() * 256 ** index;
    }
    return value;
  };
  const start = number(0, 4);
  const end = start + (number(4, 3) || 0x10000);
  if (end > base.length) throw corrupt("a delta copies from outside its base");
  return base.subarray(start, end);
}
