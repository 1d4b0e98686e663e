/** Bounds the memory and the inspections that all pushes together take of one instance. */
import { type Lease, Pool } from "../../base/pool.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { BrokerLimits } from "./limits.ts";

/** A push's memory counts as `active` until it starts to wait for people, and then as `held`. */
export type PushLeases = Record<"active" | "held", Lease>;

export class Capacity {
  readonly limits: BrokerLimits;
  readonly active: Pool;
  readonly held: Pool;
  /** Each push in this queue holds a lease on `active`, which bounds its length. */
  readonly #queue: (() => void)[] = [];
  #inspecting = 0;

  constructor(limits: BrokerLimits) {
    this.limits = limits;
    this.active = new Pool(limits.activeBytes);
    this.held = new Pool(limits.heldBytes);
  }

  /** Waits until a push may be inspected. The function that it gives ends the turn, at most once. */
  async takeTurn(): Promise<() => void> {
    if (this.#inspecting < this.limits.inspections) this.#inspecting++;
    else await new Promise<void>((resolve) => this.#queue.push(resolve));
    let hasEnded = false;
    return () => {
      if (hasEnded) return;
      hasEnded = true;
      const next = this.#queue.shift();
      if (next) next();
      else this.#inspecting--;
    };
  }
}

export function overCapacity(): ApiError {
  const message = "The gateway has too many pushes under way. Retry in a few seconds.";
  return new ApiError("BUSY", message, { retry_after: 5 });
}

/**
 * A push's body, charged to the lease as it arrives. If the lease has no room, only the commands
 * are passed on, so that a refusal can name the refs. The rest is still read and dropped, because
 * git does not see an answer that comes before it has sent everything.
 */
export function leaseBody(
  source: ReadableStream<Uint8Array>,
  lease: Lease,
  { commandBytes, packBytes, drainBytes, transferSeconds }: BrokerLimits,
): { body: ReadableStream<Uint8Array>; fits(): boolean } {
  const reader = source.getReader();
  // A client that falls silent would otherwise keep its room for as long as its connection.
  const deadline = setTimeout(() => reader.cancel().catch(() => {}), 1000 * transferSeconds);
  void reader.closed.catch(() => {}).then(() => clearTimeout(deadline));
  let size = 0;
  let fits = true;

  async function next(): Promise<Uint8Array | undefined> {
    while (size <= drainBytes) {
      const { value } = await reader.read();
      if (!value) return undefined;
      const isEarly = size < commandBytes;
      size += value.length;
      // Even an empty push is charged `commandBytes`, which bounds how many can be under way.
      fits &&= lease.reserve(commandBytes + Math.min(size, packBytes));
      if (fits || isEarly) return value;
    }
    await reader.cancel();
    return undefined;
  }

  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const chunk = await next();
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: () => reader.cancel(),
  });
  return { body, fits: () => fits };
}
