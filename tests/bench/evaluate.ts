/** Evaluate on a three-link chain with a cost, beside OPA and a bare Hono echo. */
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { executable } from "../support/executable.ts";
import { scratch } from "../support/scratch.ts";
import { launch, PACKAGE, serve, until } from "../support/serve.ts";
import { newTenant, READ } from "../support/tenant.ts";
import { compare, requirePrograms, type Target, wrk } from "./load.ts";

const REQUEST = { ...READ, agent_id: "c", action_target: "project-x", estimated_cost: 0.01 };
const LINKS = [
  ["root", "a"],
  ["a", "b"],
  ["b", "c"],
];

/** For ten actions, ten rules each. So each request has ten conditions evaluated, and one holds. */
const RULES = Array.from({ length: 100 }, (_, n) => ({
  id: `rule-${n}`,
  action: n < 10 ? "read:*" : `action-${Math.floor(n / 10)}`,
  effect: n % 10 === 0 ? "allow" : n % 2 ? "deny" : "approval",
  when: n % 10 === 0 ? "cost < 1" : `cost > ${n} || has(args.force)`,
}));

/** Gives a running gateway the chain, and describes the request that uses it. */
export async function targetOn(name: string, site, pid: number) {
  const tenant = await newTenant(site);
  for (const [parent, child] of LINKS) await tenant.grant(parent, child, { spend_limit: 1e9 });
  const apiKey = (await tenant.withRole("gate")).key.api_key;
  const url = `${site.url}/api/v1/evaluate`;
  return { ...tenant, name, url, body: REQUEST, apiKey, expected: '"code":"PERMITTED"', pid };
}

async function startGatehouse(running, name: string, program: string[]) {
  // Each request is logged, as by default; the lines go to a file.
  const logged = ["sh", "-c", 'exec "$@" 2>requests.log', "sh", ...program];
  const server = running.use(await serve({ program: logged }));
  return { ...(await targetOn(name, server, server.child.pid)), home: server.home };
}

export async function startOpa(running): Promise<Target> {
  const link = (grantor) => ({ grantor, scope: ["notes"], spend_limit: 1e9, spend_used: 0 });
  const agents = Object.fromEntries(LINKS.flat().map((id) => [id, { status: "active" }]));
  agents.c.chain = ["b", "a", "root"];
  const delegations = Object.fromEntries(LINKS.map(([grantor]) => [grantor, link(grantor)]));
  const cwd = scratch();
  writeFileSync(join(cwd, "data.json"), JSON.stringify({ agents, delegations }));

  const probe = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const address = `127.0.0.1:${probe.port}`;
  probe.stop();
  const flags = ["--server", "--skip-version-check", "--log-level=error", `--addr=${address}`];
  const policy = join(import.meta.dir, "chain.rego");
  const { child } = running.use(launch(["opa", "run", ...flags, policy, "data.json"], {}, cwd));
  await until(() => fetch(`http://${address}/health`).catch(() => null), "OPA");
  const url = `http://${address}/v1/data/gate/allow`;
  return { name: "OPA", url, body: { input: REQUEST }, expected: '"result":true', pid: child.pid };
}

async function startEcho(running): Promise<Target> {
  const { child, output } = running.use(
    launch([process.execPath, join(import.meta.dir, "echo.ts")]),
  );
  await until(() => output.stdout, "the echo server");
  return {
    name: "Hono echo",
    url: output.stdout.trim(),
    body: REQUEST,
    expected: "project-x",
    pid: child.pid,
  };
}

async function startFilled(running, name: string, program: string[], receipts: number) {
  const target = await startGatehouse(running, `${name}, ${receipts} stored`, program);
  let stored = 0;
  while (stored < receipts) stored += (await wrk(target, 64, 5)).requests;
  const bytes = Math.round(statSync(join(target.home, "gateway.db")).size / stored);
  console.log(`${name}: stored ${stored} receipts, at ${bytes} bytes each`);
  return target;
}

export async function run(args: string[]) {
  const defaults = { rounds: 5, seconds: 3, stored: 1_000_000 };
  const flags = Object.entries(defaults).map(([name, value]) => [
    name,
    { type: "string", default: `${value}` },
  ]);
  const { values } = parseArgs({ args, options: Object.fromEntries(flags) });
  requirePrograms("wrk", "opa");

  await using running = new AsyncDisposableStack();
  const targets = [await startOpa(running), await startEcho(running)];
  for (const [name, program] of [
    ["executable", [await executable()]],
    ["package", PACKAGE],
  ]) {
    targets.push(await startGatehouse(running, name, program));
    if (values.stored > 0) targets.push(await startFilled(running, name, program, +values.stored));
  }
  const ruled = await startGatehouse(running, "executable, 100 rules", [await executable()]);
  await ruled.admin.setPolicy({ rules: RULES });
  await compare([...targets, ruled], values);
}
