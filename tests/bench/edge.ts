/** Evaluate on each runtime beside OPA, and through a database that is 25 ms away. */
import { startHrana } from "../support/hrana.ts";
import { onBun, onDeno, onWorkerd } from "../support/runtimes.ts";
import { bundleWorker } from "../support/workerd.ts";
import { targetOn } from "./gateways.ts";
import { compare, median, readFlags, requirePrograms, wrk } from "./load.ts";
import { startOpa } from "./peers.ts";

const RUNTIMES = { Bun: onBun, Deno: onDeno, workerd: onWorkerd };
const QUIET = { GATEHOUSE_LOG: "errors" };

/** Miniflare does not tell its process's id. */
async function pidOf({ child }) {
  return child?.pid ?? Number(await Bun.$`pgrep -n -x -P ${process.pid} workerd`.text());
}

async function compareRuntimes(options) {
  await using running = new AsyncDisposableStack();
  const targets = [await startOpa(running)];
  for (const [name, start] of Object.entries(RUNTIMES)) {
    const site = running.use(await start(QUIET));
    targets.push(await targetOn(name, site, await pidOf(site)));
  }
  await compare(targets, options);
}

/** One tenant on one instance, and on two at once. Each instance gets 64 connections. */
async function casesOf(running, name: string, start, latency: number) {
  const database = running.use(
    await startHrana(async (run) => {
      await Bun.sleep(latency);
      return run();
    }),
  );
  const settings = { ...QUIET, ...database.settings };
  const [first, second] = [running.use(await start(settings)), running.use(await start(settings))];
  const target = await targetOn(name, first, 0);
  const rival = { ...target, url: target.url.replace(first.url, second.url) };
  return [
    { name: `${name}, one instance`, targets: [target], runs: [] },
    { name: `${name}, two contending`, targets: [target, rival], runs: [] },
  ];
}

async function compareAtDistance({ rounds, seconds, latency }) {
  await using running = new AsyncDisposableStack();
  const cases = [];
  for (const [name, start] of Object.entries(RUNTIMES)) {
    cases.push(...(await casesOf(running, name, start, latency)));
  }
  // The first round only warms up.
  for (let round = 0; round <= rounds; round++) {
    for (const { targets, runs } of cases) {
      const run = await Promise.all(targets.map((target) => wrk(target, 64, seconds)));
      if (round > 0) runs.push(run);
    }
  }
  const rows = cases.map(({ name, targets, runs }) => [
    name,
    {
      "req/s each": targets
        .map((_, at) => Math.round(median(runs.map((run) => run[at].rate))))
        .join(" and "),
      "lowest req/s": Math.round(Math.min(...runs.flat().map(({ rate }) => rate))),
      "longest wait, ms": Math.round(Math.max(...runs.flat().map(({ max }) => max))),
    },
  ]);
  console.log(`With ${latency} ms added to each round trip:`);
  console.table(Object.fromEntries(rows));
}

export async function run(args: string[]) {
  const values = readFlags(args, { rounds: 5, seconds: 3, latency: 25, only: "" });
  requirePrograms("wrk", "opa", "pgrep");

  const kilobytes = Math.round(Bun.gzipSync(await bundleWorker()).length / 1000);
  console.log(`The Worker's bundle is ${kilobytes} KB gzipped.`);
  if (values.only !== "latency") await compareRuntimes(values);
  if (values.only !== "runtimes") await compareAtDistance(values);
}
