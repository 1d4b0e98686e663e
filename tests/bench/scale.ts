/** Evaluate as one thing at a time grows, and reads and memory as the ledger does. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { signedIn } from "../support/console.ts";
import { executable } from "../support/executable.ts";
import { scratch } from "../support/scratch.ts";
import { times } from "../support/tenant.ts";
import { startGatehouse, tenantWithChain } from "./gateways.ts";
import { compare, median, megabytes, readFlags, requirePrograms, wrk } from "./load.ts";
import { REQUEST } from "./peers.ts";

/** For ten actions, ten rules each. So each request has ten conditions evaluated, and one holds. */
const RULES = Array.from({ length: 100 }, (_, n) => ({
  id: `rule-${n}`,
  action: n < 10 ? "read:*" : `action-${Math.floor(n / 10)}`,
  effect: n % 10 === 0 ? "allow" : n % 2 ? "deny" : "approval",
  when: n % 10 === 0 ? "cost < 1" : `cost > ${n} || has(args.force)`,
}));

async function slowSync() {
  const library = join(scratch(), "slow-sync.so");
  await Bun.$`cc -shared -fPIC -o ${library} ${join(import.meta.dir, "slow-sync.c")}`;
  return { env: { LD_PRELOAD: library } };
}

async function withTenants(target, count: number) {
  const tenants = await times(count, () => tenantWithChain(target.site));
  return { ...target, requests: tenants.map(({ apiKey }) => ({ body: REQUEST, apiKey })) };
}

/** Each agent has its own key and its own last link. */
async function withAgents(target, count: number) {
  const requests = [];
  const add = async (agent_id: string) => {
    await target.admin.createAgent({ agent_id, public_key: "k" });
    await target.grant("b", agent_id, { spend_limit: 1e9 });
    const { api_key } = await target.admin.createKey({ role: "agent", agent_id });
    requests.push({ body: { ...REQUEST, agent_id }, apiKey: api_key });
  };
  for (let from = 0; from < count; from += 100) await times(100, (n) => add(`agent-${from + n}`));
  return { ...target, requests };
}

async function filled(target, receipts: number) {
  const memory = [];
  let stored = 0;
  while (stored < receipts) {
    stored += (await wrk(target, 64, 5)).requests;
    memory[Math.min(Math.floor((10 * stored) / receipts), 9)] = megabytes(target.pid, "VmRSS");
  }
  const bytes = Math.round(statSync(join(target.site.home, "gateway.db")).size / stored);
  console.log(`Stored ${stored} receipts, at ${bytes} bytes each.`);
  console.log(`Resident MB at each tenth: ${memory.flat().join(", ")}`);
  return target;
}

async function timeReads({ site, admin, tenant_id, evaluate }) {
  const { seq, evaluation_id } = await evaluate(REQUEST);
  const person = await signedIn(site, admin);
  const page = (path: string) => async () => {
    const { status, text } = await person.open(`/console/${tenant_id}/${path}`);
    if (status !== 200) throw new Error(text);
  };
  const reads = {
    "recent receipts": () => admin.recentReceipts({}),
    "an agent's receipts": () => admin.agentReceipts({ agent_id: "c" }),
    "an agent's denials": () => admin.agentDenials({ agent_id: "c" }),
    "entries from the middle": () => admin.entries({ from: seq >> 1 }),
    agents: () => admin.listAgents({}),
    delegations: () => admin.listDelegations({}),
    checkpoint: () => admin.checkpoint(),
    proof: () => admin.proof({ entry: evaluation_id, from: seq >> 1 }),
    "console: activity": page("activity?period=month"),
    "console: denials": page("activity?period=month&view=denied"),
    "console: delegations": page("delegations"),
  };
  const took = {};
  for (const [name, read] of Object.entries(reads)) {
    const samples = [];
    while (samples.length < 7) {
      const started = performance.now();
      await read();
      samples.push(performance.now() - started);
    }
    took[name] = +median(samples).toFixed(1);
  }
  return took;
}

export async function run(args: string[]) {
  const flags = readFlags(args, { rounds: 5, seconds: 3, stored: 2_000_000 });
  requirePrograms("wrk", "cc");
  await using running = new AsyncDisposableStack();
  const program = [await executable()];
  const start = (name: string, options?) => startGatehouse(running, name, program, options);

  const [plain, ruled] = [await start("plain"), await start("100 rules")];
  await ruled.admin.setPolicy({ rules: RULES });
  const crowded = await withAgents(await start("10,000 agents"), 10_000);
  const full = await filled(await start(`${flags.stored} receipts`), flags.stored);
  const reads = {};
  for (const target of [plain, crowded, full]) {
    for (const [name, took] of Object.entries(await timeReads(target))) {
      reads[name] = { ...reads[name], [`${target.name}, ms`]: took };
    }
  }
  console.table(reads);

  const others = [
    await start("ten links", { links: 10 }),
    await withTenants(await start("100 tenants"), 100),
    await start("2 ms a sync", await slowSync()),
    await withTenants(await start("100 tenants, 2 ms a sync", await slowSync()), 100),
  ];
  await compare([plain, ruled, crowded, full, ...others], flags);
}
