/** Compiled against the built declarations by runtimes.test.ts, and never run. */
import {
  type ActionGateActionEnvelope,
  createProtectedMcpExecutor,
  runGatedAction,
} from "gatehouse/gate";

const ids = { run_id: "r", action_id: "a", agent_id: "g" };
const named = { policy_id: "p", policy_version: "1" };
const action = {
  ...ids,
  surface: "s",
  tool_name: "t",
  args: { cents: 5 },
} satisfies ActionGateActionEnvelope;

const run = await runGatedAction({
  action,
  evaluate: ({ action }) => ({ ...named, outcome: action.risk?.includes("x") ? "block" : "allow" }),
  execute: async ({ args }) => args.cents + 1,
});
run.result satisfies number | undefined;

// @ts-expect-error: there is no such outcome.
await runGatedAction({ action, evaluate: () => ({ ...named, outcome: "yes" }), execute: () => 1 });

const executor = createProtectedMcpExecutor({
  revokedKeys: async () => new Set<string>(),
  evaluate: () => ({ ...named, outcome: "allow" }),
  executeUpstream: async ({ name }) => name,
});
const answer = await executor.dispatch({ action: ids, request: { name: "t" } });
if (answer.ok) answer.result satisfies string;
