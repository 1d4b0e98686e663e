/** A tool call's way through the gateway: its permit before it runs, and its outcome after. */
import type { Client } from "../../client/client.ts";
import { toolScope } from "../../client/scope.ts";
import { finish, type Outcome } from "../../permit/finish.ts";
import type { PermitGateway } from "../../permit/gateway.ts";
import { type BeginOptions, begin, logReportError, type Permit } from "../../permit/permit.ts";
import { explainToModel } from "../../permit/refusal.ts";
import { digest } from "../../proof/canonical.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Members, Message } from "./messages.ts";

/** Whose calls are gated, and by which gateway. */
export interface Principal {
  gateway: PermitGateway & Pick<Client, "checkRevocations">;
  agent(): Promise<string>;
  waitSeconds: number;
}

export interface ToolCall {
  tool: string;
  args: Members;
  /** Set where the client repeats a call with the input that the server asked for. */
  isContinued: boolean;
  requestState: unknown;
}

export interface GatedCalls {
  /** Gives a redeemed permit, or else what to tell the model. It never rejects. */
  admit(call: ToolCall, options: BeginOptions): Promise<Permit | string>;
  /** Reports in the background. Without an `answer`, the call was cancelled. */
  settle(call: ToolCall, permit: Permit, answer?: Message): void;
  /** Resolves once every outcome has been reported. */
  drain(): Promise<void>;
}

const CONTINUATION_MS = 10 * 60_000;

export function gatedCalls({ gateway, agent, waitSeconds }: Principal, server: string): GatedCalls {
  const reports = new Set<Promise<void>>();
  /** Calls that stopped to ask the client something. Each may go on once, under its first permit. */
  const paused = new Map<string, { permit: Permit; timer: Timer }>();
  const keyOf = ({ tool, args }: ToolCall, state: unknown): string =>
    digest([tool, args, state ?? null]);

  function report(permit: Permit, outcome: Outcome = { status: "cancelled" }): void {
    // The caller's answer leaves before its digest is worked out.
    const sending = new Promise(setImmediate)
      .then(() => finish(gateway, permit, outcome))
      .catch((error) => logReportError(error, permit))
      .finally(() => reports.delete(sending));
    reports.add(sending);
  }

  function unpause(key: string): Permit | undefined {
    const found = paused.get(key);
    clearTimeout(found?.timer);
    paused.delete(key);
    return found?.permit;
  }

  function abandon(key: string): void {
    const permit = unpause(key);
    if (permit) report(permit);
  }

  /** A frozen tenant has every key reported as revoked. */
  async function stillHolds({ agent_id, chain }: Permit): Promise<boolean> {
    const { revoked } = await gateway.checkRevocations({ keys: [agent_id, ...chain] });
    return revoked.length === 0;
  }

  async function resume(call: ToolCall): Promise<Permit | undefined> {
    const permit = call.isContinued ? unpause(keyOf(call, call.requestState)) : undefined;
    if (!permit || (await stillHolds(permit).catch(() => false))) return permit;
    report(permit);
  }

  return {
    async admit(call, options) {
      const name = toolScope("mcp", server, call.tool);
      try {
        const action = { action_type: name, scope_required: name, action_args: call.args };
        const agent_id = await agent();
        const resumed = await resume(call);
        return (
          resumed ?? (await begin(gateway, { agent_id, ...action }, { ...options, waitSeconds }))
        );
      } catch (error) {
        return explainToModel(name, error);
      }
    },
    settle(call, permit, answer) {
      if (!answer) return report(permit);
      const { result, error } = answer;
      if (result?.resultType !== "input_required") {
        const status = error || result?.isError ? "failure" : "success";
        return report(permit, { status, result: result ?? error });
      }
      const key = keyOf(call, result.requestState);
      abandon(key);
      if (paused.size >= LIMITS.mcpOpenRequests) abandon(paused.keys().next().value as string);
      paused.set(key, { permit, timer: setTimeout(abandon, CONTINUATION_MS, key) });
    },
    async drain() {
      for (const key of paused.keys()) abandon(key);
      await Promise.all(reports);
    },
  };
}
