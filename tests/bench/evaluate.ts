/** Evaluate on a three-link chain with a cost, beside OPA, Cerbos and a bare server that signs and syncs. */
import { writeFileSync } from "node:fs";
import { executable } from "../support/executable.ts";
import { PACKAGE } from "../support/serve.ts";
import { drawChart } from "./chart.ts";
import { startGatehouse } from "./gateways.ts";
import { compare, readFlags, requirePrograms } from "./load.ts";
import { startCerbos, startFloor, startOpa } from "./peers.ts";

export async function run(args: string[]) {
  const flags = readFlags(args, { rounds: 5, seconds: 3, chart: "" });
  requirePrograms("wrk", "opa", "cerbos");
  await using running = new AsyncDisposableStack();
  const targets = [
    await startOpa(running),
    await startCerbos(running),
    await startGatehouse(running, "Gatehouse, executable", [await executable()]),
    await startGatehouse(running, "Gatehouse, package", PACKAGE),
    await startFloor(running),
  ];
  const results = await compare(targets, flags);
  // The floor decides nothing, so it is no peer.
  if (flags.chart) writeFileSync(flags.chart, drawChart(results.slice(0, -1)));
}
