/** A relay whose client speaks HTTP: it sends each of the server's messages down the right stream. */
import { LIMITS } from "../../wire/limits.ts";
import type { Calls } from "./calls.ts";
import {
  type Id,
  META,
  type Members,
  type Message,
  metaOf,
  type RequestMessage,
  versionOf,
} from "./messages.ts";
import { openRelay } from "./relay.ts";
import type { Connect } from "./upstream.ts";

export interface Session {
  /** The stream that will carry the request's answer. */
  ask(request: RequestMessage): ReadableStream<Uint8Array>;
  tell(message: Message): void;
  /** The stream for what the server says unasked. It replaces the one before. */
  listen(): ReadableStream<Uint8Array>;
  /** When a request was last open, which is now if one is. */
  busyAt(): number;
  close(): Promise<void>;
}

interface Events {
  body: ReadableStream<Uint8Array>;
  write(message: Message): void;
  end(): void;
}

const KEEP_ALIVE_MS = 15_000;

/** Server-sent events. A reader that falls far behind is treated as one that has gone. */
function openEvents(onGone: () => void): Events {
  let controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  const timer = setInterval(() => push(":\n\n"), KEEP_ALIVE_MS);
  function release(): void {
    clearInterval(timer);
    controller = undefined;
  }
  function end(): void {
    controller?.close();
    release();
  }
  function push(text: string): void {
    if (!controller) return;
    if ((controller.desiredSize ?? 0) > 0) controller.enqueue(Buffer.from(text));
    else {
      end();
      onGone();
    }
  }
  const body = new ReadableStream<Uint8Array>(
    {
      start(given) {
        controller = given;
      },
      cancel() {
        release();
        onGone();
      },
    },
    new ByteLengthQueuingStrategy({ highWaterMark: LIMITS.mcpMessageBytes }),
  );
  // The headers leave with the first bytes.
  push(":\n\n");
  return {
    body,
    end,
    write: (message) => push(`event: message\ndata: ${JSON.stringify(message)}\n\n`),
  };
}

function withMeta(members: Members | undefined, meta: Members): Members {
  return { ...members, _meta: { ...metaOf(members), ...meta } };
}

/**
 * Callers without sessions share one server, and may choose the same ids. So every request gets an
 * id of the session's own, which is also its progress token, and both are changed back on the way out.
 */
export function openSession(connect: Connect, calls: Calls, onEnd: () => void): Session {
  const asked = new Map<unknown, { request: RequestMessage; events: Events }>();
  let [count, busyAt] = [0, Date.now()];
  let unasked: Events | undefined;

  function forget(id: unknown): void {
    asked.get(id)?.events.end();
    asked.delete(id);
    busyAt = Date.now();
  }

  function route(message: Message, about?: Id): void {
    const part = message.method === undefined ? "result" : "params";
    const subscription = metaOf(message[part])[META.subscription];
    const token = message.params?.progressToken;
    const id = message.method === undefined ? message.id : (token ?? subscription ?? about);
    const own = asked.get(id);
    if (!own) {
      const [only, another] = asked.values();
      const isShared = only && another && versionOf(only.request);
      if (id === undefined || id === about)
        (unasked ?? (isShared ? undefined : only?.events))?.write(message);
      return;
    }
    const { request, events } = own;
    const restored = { ...message };
    if (subscription !== undefined)
      restored[part] = withMeta(message[part], { [META.subscription]: request.id });
    if (token !== undefined)
      restored.params = { ...restored.params, progressToken: metaOf(request.params).progressToken };
    events.write(message.method === undefined ? { ...restored, id: request.id } : restored);
    if (message.method === undefined) forget(id);
  }

  const relay = openRelay(connect, calls, { onMessage: route, onEnd });

  function cancel(requestId: unknown, params?: Members): void {
    forget(requestId);
    relay.fromClient({
      jsonrpc: "2.0",
      method: "notifications/cancelled",
      params: { ...params, requestId },
    });
  }

  return {
    ask(request) {
      const id = ++count;
      // Nobody could resume the stream, so a call whose caller has gone is cancelled.
      const events = openEvents(() => cancel(id));
      asked.set(id, { request, events });
      const hasToken = metaOf(request.params).progressToken !== undefined;
      const params = hasToken ? withMeta(request.params, { progressToken: id }) : request.params;
      relay.fromClient({ ...request, id, params });
      return events.body;
    },
    tell(message) {
      if (message.method !== "notifications/cancelled") return relay.fromClient(message);
      for (const [id, { request }] of asked) {
        if (request.id === message.params?.requestId) cancel(id, message.params);
      }
    },
    listen() {
      unasked?.end();
      const events = openEvents(() => {
        if (unasked === events) unasked = undefined;
      });
      unasked = events;
      return events.body;
    },
    busyAt: () => (asked.size > 0 ? Date.now() : busyAt),
    async close() {
      unasked?.end();
      await relay.close();
      for (const id of asked.keys()) forget(id);
    },
  };
}
