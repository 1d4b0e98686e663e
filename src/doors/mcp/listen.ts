/** The proxy as a server of its own, for agents elsewhere that each bring their key. */

import { bearerToken } from "../../base/authorization.ts";
import { GatehouseError, messageOf } from "../../base/errors.ts";
import { type Client, createClient } from "../../client/index.ts";
import { sha256Hex } from "../../proof/bytes.ts";
import type { Events } from "./events.ts";
import { findWrongHeader } from "./headers.ts";
import { readLimited } from "./http.ts";
import {
  ERRORS,
  failure,
  type Id,
  isRequest,
  type Message,
  readMessage,
  versionOf,
} from "./messages.ts";
import type { Session } from "./session.ts";
import { type Caller, isKeyRefusal, isStopped, type Sessions } from "./sessions.ts";
import { warn } from "./warn.ts";

export interface ListenerOptions {
  sessions: Sessions;
  gatewayUrl: string;
  /** A client with the proxy's own key. Only agents of that key's tenant may call. */
  proxyClient: Client;
  tenantId: string;
  waitSeconds: number;
}

class HttpError extends GatehouseError {
  readonly status: number;

  constructor(status: number, message: string) {
    super("REFUSED", message);
    this.status = status;
  }
}

function refuse(
  status: number,
  text: string,
  code: number = ERRORS.request,
  id?: Id | null,
): Response {
  const headers = status === 401 ? { "www-authenticate": "Bearer" } : undefined;
  return Response.json(failure(id, code, text), { status, headers });
}

function stream({ body }: Events, headers = {}): Response {
  const own = {
    "content-type": "text/event-stream",
    "cache-control": "no-store",
    // Without this, nginx would buffer the link to an approval until the call had ended.
    "x-accel-buffering": "no",
  };
  return new Response(body, { headers: { ...own, ...headers } });
}

async function identify(options: ListenerOptions, request: Request): Promise<Caller> {
  const apiKey = bearerToken(request.headers);
  if (!apiKey || /[^ -~]/.test(apiKey))
    throw new HttpError(401, "Send an agent key as: Authorization: Bearer KEY");
  const id = sha256Hex(apiKey);
  const known = options.sessions.caller(id);
  if (known) return known;
  const callerClient = createClient({ url: options.gatewayUrl, apiKey });
  const { tenant_id, agent_id } = await callerClient.whoami();
  // Keys of other tenants are refused, since those tenants write their own rules.
  if (tenant_id !== options.tenantId || agent_id === null) {
    throw new HttpError(403, "This proxy takes only agent keys of its own tenant");
  }
  // The proxy's own key redeems, so that revoking that key stops the proxy.
  const gateway: Caller["gateway"] = {
    ...callerClient,
    evaluate: (action, once) => callerClient.evaluate({ ...action, redeem: false }, once),
    redeem: options.proxyClient.redeem,
    reportOutcome: options.proxyClient.reportOutcome,
  };
  return { id, gateway, agent: async () => agent_id, waitSeconds: options.waitSeconds };
}

async function confirm(caller: Caller): Promise<void> {
  if (await isStopped(caller))
    throw new HttpError(403, "This key's agent is revoked or suspended, or its tenant is frozen");
}

function sessionOf(
  { sessions }: ListenerOptions,
  caller: Caller,
  { headers }: Request,
): [Session, string] {
  const id = headers.get("mcp-session-id");
  if (!id) throw new HttpError(400, "Send initialize first, and then its Mcp-Session-Id");
  const session = sessions.find(id, caller);
  if (!session) throw new HttpError(404, "There is no such session. Send initialize again");
  return [session, id];
}

function findOrOpen({ sessions }: ListenerOptions, caller: Caller, id: string): Session {
  const session = sessions.find(id, caller) ?? sessions.open(id, caller);
  if (!session)
    throw new HttpError(503, "This proxy has as many sessions as it takes. Retry later");
  return session;
}

/** The errors that the stateless generation also states as a status, by which clients negotiate. */
const STATUSES = new Map<unknown, number>([
  [ERRORS.method, 404],
  [ERRORS.headers, 400],
  [ERRORS.capability, 400],
  [ERRORS.version, 400],
]);

/** Holds the headers back until it is known whether the answer is such an error. */
async function answerStateless(
  { method }: Message,
  events: Events,
  signal: AbortSignal,
): Promise<Response> {
  const leave = (): void => void events.body.cancel();
  signal.addEventListener("abort", leave);
  const first = await events.first;
  signal.removeEventListener("abort", leave);
  // A server that lacks this method uses sessions. A 400 makes the client try `initialize`.
  const status =
    first?.error && (method === "server/discover" ? 400 : STATUSES.get(first.error.code));
  return status ? Response.json(first, { status }) : stream(events);
}

async function post(options: ListenerOptions, caller: Caller, request: Request): Promise<Response> {
  const found = readMessage(await readLimited(request.body));
  if ("fault" in found) return Response.json(found.fault, { status: 400 });
  const { message } = found;
  // A tool call's own evaluation checks the key.
  if (message.method !== "tools/call") await confirm(caller);
  // A caller that has gone would never read, and so never close, the stream of its call.
  request.signal.throwIfAborted();

  if (!isRequest(message)) {
    const isStateless = versionOf(message) && !request.headers.has("mcp-session-id");
    if (!isStateless) sessionOf(options, caller, request)[0].tell(message);
    return new Response(null, { status: 202 });
  }
  if (versionOf(message)) {
    const wrong = findWrongHeader(message, request.headers);
    if (wrong) return refuse(400, `${wrong} must match the body`, ERRORS.headers, message.id);
    const events = findOrOpen(options, caller, caller.id).ask(message);
    return answerStateless(message, events, request.signal);
  }
  if (message.method !== "initialize")
    return stream(sessionOf(options, caller, request)[0].ask(message));
  const id = crypto.randomUUID();
  return stream(findOrOpen(options, caller, id).ask(message), { "mcp-session-id": id });
}

async function serve(options: ListenerOptions, request: Request): Promise<Response> {
  if (new URL(request.url).pathname !== "/mcp") throw new HttpError(404, "The endpoint is /mcp");
  if (request.headers.has("origin")) throw new HttpError(403, "Web pages may not call this proxy");
  const caller = await identify(options, request);
  if (request.method === "POST") return post(options, caller, request);
  if (!/^(GET|DELETE)$/.test(request.method) || !request.headers.has("mcp-session-id")) {
    return new Response(null, { status: 405, headers: { allow: "POST" } });
  }
  await confirm(caller);
  const [session, id] = sessionOf(options, caller, request);
  if (request.method === "GET") return stream(session.listen());
  options.sessions.end(id);
  return new Response(null, { status: 204 });
}

export function createListener(options: ListenerOptions): (request: Request) => Promise<Response> {
  return (request) =>
    serve(options, request).catch((error) => {
      if (error instanceof HttpError || isKeyRefusal(error))
        return refuse(error.status, error.message);
      if (error?.code === "MESSAGE_TOO_LARGE") return refuse(413, error.message);
      if (!request.signal.aborted) warn(messageOf(error));
      return refuse(503, "Gatehouse could not take this request, and nothing ran. Retry later");
    });
}
