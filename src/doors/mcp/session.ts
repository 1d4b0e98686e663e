/** A relay whose client speaks HTTP: it sends each of the server's messages down the right stream. */
import type { GatedCalls } from "./calls.ts";
import { type Events, openEvents } from "./events.ts";
import {
  ERRORS,
  failure,
  type Id,
  isRequest,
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
  ask(request: RequestMessage): Events;
  tell(message: Message): void;
  /** The stream for what the server says unasked. It replaces the one before. */
  listen(): Events;
  /** When a request was last open, which is now if one is. */
  busyAt(): number;
  close(): Promise<void>;
}

function withMeta(members: Members | undefined, meta: Members): Members {
  return { ...members, _meta: { ...metaOf(members), ...meta } };
}

/**
 * Callers without sessions share one server, and may choose the same ids. So every request gets an
 * id of the session's own, which is also its progress token, and both are changed back on the way out.
 */
export function openSession(connect: Connect, calls: GatedCalls, onEnd: () => void): Session {
  const asked = new Map<unknown, { request: RequestMessage; events: Events }>();
  /** The server's requests that the caller may answer. */
  const answerable = new Set<unknown>();
  let [count, busyAt] = [0, performance.now()];
  let unasked: Events | undefined;

  function forget(id: unknown): void {
    asked.get(id)?.events.end();
    asked.delete(id);
    busyAt = performance.now();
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

  function fromServer(message: Message, about?: Id): void {
    const { method, params } = message;
    const cancelled = method === "notifications/cancelled" && asked.get(params?.requestId);
    if (method === "roots/list") {
      // Servers take roots as the directories to serve, and a caller must not choose those.
      relay.fromClient(failure(message.id, ERRORS.method, "Callers of this proxy have no roots"));
    } else if (cancelled && cancelled.request.method === "subscriptions/listen") {
      cancel(params?.requestId);
    } else {
      if (isRequest(message)) answerable.add(message.id);
      route(message, about);
    }
  }

  const relay = openRelay(connect, calls, { onMessage: fromServer, onEnd });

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
      return events;
    },
    tell(message) {
      if (message.method === undefined && !answerable.delete(message.id)) return;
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
      return events;
    },
    busyAt: () => (asked.size > 0 ? performance.now() : busyAt),
    async close() {
      unasked?.end();
      await relay.close();
      for (const id of asked.keys()) forget(id);
    },
  };
}
