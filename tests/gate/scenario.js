/** Touches every platform API that the library uses, with a result that depends on none of them. */
export async function exercise(gate) {
  const privateKey = new Uint8Array(32).fill(5);
  const chain = gate.createActionChain({ contextId: "ab".repeat(16) });
  const log = [];
  const options = {
    privateKey,
    chain,
    now: () => 1e12,
    serverUrl: "HTTPS://Example.com:443/tools/?x",
    evaluate: () => ({ outcome: "allow", policy_id: "all", policy_version: "1" }),
    onRecord: (record, sidecar) => log.push({ record, sidecar }),
  };
  const ids = { run_id: "r", action_id: "a", agent_id: "g" };
  const args = { "€": 1e21, é: "\ud83d", 10: [0.1], 2: null };
  const action = { ...ids, surface: "s", tool_name: "t", args, risk: ["b", "a"] };
  const execute = (execution) => execution.args;

  await gate.runGatedAction({ ...options, action, execute });
  const evaluate = () => new Promise(() => {});
  await gate.runGatedAction({ ...options, action, execute, evaluate, evaluateTimeoutMs: 1 });
  const executor = gate.createProtectedMcpExecutor({ ...options, executeUpstream: () => 1 });
  await executor.authorizeAndExecute({ action: ids, request: { name: "t", arguments: args } });

  const trustedCreatorKeys = [gate.creatorKeyFor(privateKey)];
  const verified = gate.verifySavedRun(JSON.stringify(log), { trustedCreatorKeys, chain });

  const alone = await gate.runGatedAction({
    privateKey,
    action,
    execute,
    evaluate: options.evaluate,
  });
  alone.outcome.record.timestamp -= 1;
  const { issues } = await gate.verifyActionGateRun(alone);
  return JSON.stringify({ statuses: verified.map(({ outcome }) => outcome.status), issues, log });
}
