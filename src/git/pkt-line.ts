/** Git's framing: four hex digits of length, themselves included, then data (gitprotocol-common). */
import { Buffer } from "node:buffer";
import { GitError } from "./errors.ts";

const MAX_PACKET_DATA = 65516;
export const FLUSH = "0000";
export const DELIMITER = "0001";
export const BAND = { data: 1, text: 2, fatal: 3 } as const;

export type Packet = Buffer | typeof FLUSH | typeof DELIMITER;

export function packet(data: string | Uint8Array): Buffer {
  const bytes = Buffer.from(data);
  if (bytes.length > MAX_PACKET_DATA) throw new RangeError("The data does not fit a pkt-line.");
  return Buffer.concat([Buffer.from((bytes.length + 4).toString(16).padStart(4, "0")), bytes]);
}

/** A pkt-line for each line of text, then the mark that ends them. */
export function section(lines: string[], end: string = FLUSH): Buffer {
  return Buffer.concat([...lines.map((line) => packet(`${line}\n`)), Buffer.from(end)]);
}

/** Data of any length on one band. Even empty data gives a packet. */
export function sideBand(band: number, data: Uint8Array): Buffer {
  const size = MAX_PACKET_DATA - 1;
  const packets: Buffer[] = [];
  for (let at = 0; at === 0 || at < data.length; at += size) {
    packets.push(packet(Buffer.concat([Buffer.of(band), data.subarray(at, at + size)])));
  }
  return Buffer.concat(packets);
}

export function lineOf(data: Buffer): string {
  return data.toString().replace(/\n$/, "");
}

export function malformed(fault: string): GitError {
  return new GitError("INVALID_PROTOCOL", `This is not git's protocol: ${fault}.`);
}

export function streamOf(...parts: Uint8Array[]): ReadableStream<Uint8Array> {
  return new ReadableStream({
    start(controller) {
      for (const part of parts) controller.enqueue(part);
      controller.close();
    },
  });
}

/** Reads packets however the stream is cut into chunks. What it returns is never overwritten. */
export class PacketReader {
  /** Bytes taken as packets so far. */
  consumed = 0;
  readonly #source: ReadableStreamDefaultReader<Uint8Array>;
  #buffer = Buffer.alloc(0);
  #start = 0;
  #end = 0;

  constructor(stream: ReadableStream<Uint8Array>) {
    this.#source = stream.getReader() as ReadableStreamDefaultReader<Uint8Array>;
  }

  /** The next packet, or null if the stream ends cleanly before it. */
  async read(): Promise<Packet | null> {
    if (!(await this.#fill(1))) return null;
    const head = (await this.#take(4)).toString("latin1");
    if (head === FLUSH || head === DELIMITER) return head;
    const size = /^[0-9a-f]{4}$/i.test(head) ? Number.parseInt(head, 16) - 4 : -1;
    if (size < 0 || size > MAX_PACKET_DATA) throw malformed("a pkt-line has an impossible length");
    return this.#take(size);
  }

  /** The packets before the next flush, which must come. */
  async *section(): AsyncGenerator<Buffer> {
    for (let next = await this.read(); next !== FLUSH; next = await this.read()) {
      if (next === null || next === DELIMITER) throw malformed("a flush packet is missing");
      yield next;
    }
  }

  /** All that is left, or null as soon as that proves to be over `limit` bytes. */
  async rest(limit: number): Promise<Buffer | null> {
    return (await this.#fill(limit + 1, limit + 1)) ? null : this.#unread();
  }

  /** The next bytes as they come, unparsed; null at the end. */
  async chunk(): Promise<Uint8Array | null> {
    return this.#end > this.#start ? this.#unread() : this.#pull();
  }

  /** Drops up to `limit` more bytes, then hangs up. It never throws. */
  async close(limit = 0): Promise<void> {
    for (let left = limit; left > 0; ) {
      const chunk = await this.#pull().catch(() => null);
      if (chunk === null) return;
      left -= chunk.length;
    }
    await this.#source.cancel().catch(() => {});
  }

  async #pull(): Promise<Uint8Array | null> {
    const { value } = await this.#source.read().catch(() => {
      throw malformed("the connection broke");
    });
    return value ?? null;
  }

  #unread(): Buffer {
    const bytes = this.#buffer.subarray(this.#start, this.#end);
    this.#start = this.#end;
    return bytes;
  }

  async #take(size: number): Promise<Buffer> {
    if (!(await this.#fill(size))) throw malformed("a pkt-line is cut short");
    this.#start += size;
    this.consumed += size;
    return this.#buffer.subarray(this.#start - size, this.#start);
  }

  async #fill(size: number, ceiling = Number.POSITIVE_INFINITY): Promise<boolean> {
    while (this.#end - this.#start < size) {
      const chunk = await this.#pull();
      if (chunk === null) return false;
      if (this.#end + chunk.length > this.#buffer.length) {
        const kept = this.#unread();
        const needed = kept.length + chunk.length;
        this.#buffer = Buffer.alloc(Math.max(needed, Math.min(2 * needed, ceiling)));
        this.#buffer.set(kept);
        this.#start = 0;
        this.#end = kept.length;
      }
      this.#buffer.set(chunk, this.#end);
      this.#end += chunk.length;
    }
    return true;
  }
}
