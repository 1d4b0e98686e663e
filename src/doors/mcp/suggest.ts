/** A first delegation and policy for a server, from the tools that it lists. */

import { GatehouseError } from "../../base/errors.ts";
import { toolScope } from "../../client/scope.ts";
import { isObject } from "../../wire/json.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Rule } from "../../wire/rules.ts";
import { VERSION } from "../../wire/version.ts";
import { ERRORS, failure, isRequest, META, type Members, type Message } from "./messages.ts";
import type { Connect } from "./upstream.ts";

const TIMEOUT_SECONDS = 60;
const STATELESS = { _meta: { [META.version]: "2026-07-28", [META.capabilities]: {} } };
const HANDSHAKE = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "gatehouse", version: VERSION },
};

function notListed(reason: string): GatehouseError {
  return new GatehouseError("UPSTREAM_FAILED", `Could not list the tools: ${reason}.`);
}

export async function listTools(connect: Connect): Promise<Members[]> {
  let answered = Promise.withResolvers<Message>();
  let id = 0;
  const broken = Promise.withResolvers<Message>();
  const giveUp = (reason: string): void => broken.resolve(failure(id, ERRORS.internal, reason));
  const timer = setTimeout(
    giveUp,
    1000 * TIMEOUT_SECONDS,
    `no answer in ${TIMEOUT_SECONDS} seconds`,
  );
  const upstream = connect({
    onEnd: giveUp,
    onMessage(message) {
      if (isRequest(message)) upstream.send(failure(message.id, ERRORS.request, "Not supported"));
      else if (message.id === id) answered.resolve(message);
    },
  });
  function ask(method: string, params: Members): Promise<Message> {
    answered = Promise.withResolvers();
    upstream.send({ jsonrpc: "2.0", id: ++id, method, params });
    return Promise.race([broken.promise, answered.promise]);
  }

  try {
    const hasSessions = !(await ask("initialize", HANDSHAKE)).error;
    if (hasSessions) upstream.send({ jsonrpc: "2.0", method: "notifications/initialized" });
    const tools: Members[] = [];
    let cursor: unknown;
    do {
      const { result, error } = await ask("tools/list", { cursor, ...(!hasSessions && STATELESS) });
      if (!Array.isArray(result?.tools)) throw notListed(error?.message ?? "the answer has none");
      tools.push(...result.tools.filter(isObject));
      if (tools.length > LIMITS.rules) throw notListed(`there are over ${LIMITS.rules}`);
      cursor = result.nextCursor;
    } while (cursor);
    return tools;
  } finally {
    clearTimeout(timer);
    await upstream.close();
  }
}

/** A rule for each tool, so that each can be given a condition of its own. */
export function suggestRules(server: string, tools: Members[]): Rule[] {
  const rules = tools.map(({ name, annotations }): [string, Rule] => {
    const action = toolScope("mcp", server, String(name));
    const isRead = isObject(annotations) && annotations.readOnlyHint === true;
    return [
      action,
      { id: action.slice("mcp:".length), effect: isRead ? "allow" : "approval", action },
    ];
  });
  return [...new Map(rules).values()];
}
