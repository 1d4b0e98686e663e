/** The sessions of a listening proxy. Each belongs to one key, and has a server of its own. */
import { GatewayError } from "../../client/index.ts";
import { LIMITS } from "../../wire/limits.ts";
import { gatedCalls, type Principal } from "./calls.ts";
import { openSession, type Session } from "./session.ts";
import type { Connect } from "./upstream.ts";

export interface Caller extends Principal {
  /** The digest of the caller's API key. */
  id: string;
}

interface Held {
  caller: Caller;
  session: Session;
}

export class Sessions {
  readonly #held = new Map<string, Held>();
  readonly #closing = new Set<Promise<void>>();
  readonly #connect: Connect;
  readonly #server: string;

  constructor(connect: Connect, server: string) {
    this.#connect = connect;
    this.#server = server;
  }

  /** A caller that the gateway vouched for when one of its sessions began. */
  caller(id: string): Caller | undefined {
    return this.#held.values().find(({ caller }) => caller.id === id)?.caller;
  }

  find(id: string, caller: Caller): Session | undefined {
    const held = this.#held.get(id);
    return held?.caller.id === caller.id ? held.session : undefined;
  }

  /** Clients seldom end their sessions, so a key at its limit loses its least recently used one. */
  open(id: string, caller: Caller): Session | undefined {
    const own = [...this.#held].filter(([, held]) => held.caller.id === caller.id);
    const [oldest] = own.sort(([, a], [, b]) => a.session.busyAt() - b.session.busyAt());
    if (oldest && own.length >= LIMITS.mcpSessionsPerKey) this.end(oldest[0]);
    if (this.#held.size >= LIMITS.mcpSessions) return undefined;
    const session = openSession(this.#connect, gatedCalls(caller, this.#server), () =>
      this.end(id),
    );
    this.#held.set(id, { caller, session });
    return session;
  }

  end(id: string): void {
    const closing = this.#held.get(id)?.session.close();
    if (!closing) return;
    this.#held.delete(id);
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }

  /** Ends idle sessions, and those of revoked keys, whose open streams nothing else would check. */
  async sweep(): Promise<void> {
    for (const [id, { caller, session }] of [...this.#held]) {
      const isIdle = performance.now() - session.busyAt() > 1000 * LIMITS.mcpIdleSeconds;
      if (isIdle || (await isRefused(caller))) this.end(id);
    }
  }

  async endAll(): Promise<void> {
    for (const id of this.#held.keys()) this.end(id);
    await Promise.all(this.#closing);
  }
}

export function isKeyRefusal(error: unknown): error is GatewayError {
  return error instanceof GatewayError && (error.status === 401 || error.status === 403);
}

/** Whether the gateway says that the caller's key or agent is revoked or suspended, or its tenant frozen. */
export async function isStopped({ gateway, agent }: Caller): Promise<boolean> {
  const { revoked } = await gateway.checkRevocations({ keys: [await agent()] });
  return revoked.length > 0;
}

function isRefused(caller: Caller): Promise<boolean> {
  return isStopped(caller).catch(isKeyRefusal);
}
