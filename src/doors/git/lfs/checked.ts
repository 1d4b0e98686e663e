import { createHash } from "node:crypto";
import type { LfsObject } from "./protocol.ts";

export interface CheckedStream {
  body: ReadableStream<Uint8Array>;
  /** `wrong` once the bytes have proved not to be the object's. */
  state(): "open" | "sound" | "wrong";
}

/**
 * An object's bytes, as they arrive. The last byte is kept back until the id is proven, so
 * whoever reads the stream never receives the whole of a wrong object.
 */
export function checked(
  source: ReadableStream<Uint8Array>,
  { oid, size }: LfsObject,
): CheckedStream {
  const reader = source.getReader();
  const hash = createHash("sha256");
  let state: ReturnType<CheckedStream["state"]> = "open";
  let received = 0;
  let last: Uint8Array | undefined;

  // The error is replaced, because runtimes log it and the original may quote upstream's link.
  async function next(): Promise<Uint8Array | undefined> {
    const { value } = await reader.read().catch(() => {
      throw new Error(`The LFS object ${oid} was cut off`);
    });
    return value;
  }

  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      for (let value = await next(); value; value = await next()) {
        received += value.length;
        if (received > size) break;
        if (value.length === 0) continue;
        hash.update(value);
        if (received < size) return controller.enqueue(value);
        last = value.subarray(-1);
        if (value.length > 1) return controller.enqueue(value.subarray(0, -1));
      }
      state = received === size && hash.digest("hex") === oid ? "sound" : "wrong";
      if (state === "wrong") {
        void reader.cancel().catch(() => {});
        return controller.error(new Error(`The bytes are not those of the LFS object ${oid}`));
      }
      if (last) controller.enqueue(last);
      controller.close();
    },
    cancel: () => reader.cancel(),
  });
  return { body, state: () => state };
}
