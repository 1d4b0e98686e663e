/** Drives servers with wrk, in interleaved rounds. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../support/scratch.ts";

export interface Target {
  name: string;
  url: string;
  body: object;
  apiKey?: string;
  /** What the body of every answer must hold. */
  expected: string;
  pid: number;
}

export function requirePrograms(...names: string[]) {
  const missing = names.filter((name) => !Bun.which(name));
  if (missing.length > 0) throw new Error(`Put ${missing.join(" and ")} on the PATH`);
}

export async function wrk(
  { name, url, body, apiKey = "", expected }: Target,
  connections: number,
  seconds: number,
) {
  const script = join(scratch(), "request.lua");
  writeFileSync(
    script,
    `wrk.method = "POST"
    wrk.body = [==[${JSON.stringify(body)}]==]
    wrk.headers["Content-Type"] = "application/json"
    wrk.headers["Authorization"] = "Bearer ${apiKey}"
    wrong = 0
    function setup(thread) only = thread end
    function response(status, headers, body)
      if not body:find([==[${expected}]==], 1, true) then wrong = wrong + 1 end
    end
    function done(run, latency)
      local failed = only:get("wrong") + run.errors.read + run.errors.write + run.errors.timeout
      print(run.requests, run.duration, latency:percentile(99), latency.max, failed)
    end`,
  );
  const output =
    await Bun.$`wrk -t1 -c${connections} -d${seconds}s --timeout 10s -s ${script} ${url}`.text();
  const [requests, duration, p99, max, failed] = output
    .trim()
    .split("\n")
    .at(-1)
    .split("\t")
    .map(Number);
  if (failed !== 0)
    throw new Error(`${failed} of ${requests} answers from ${name} were not as expected`);
  return { requests, rate: (requests / duration) * 1e6, p99: p99 / 1000, max: max / 1000 };
}

export const median = (values: number[]) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

function peakMegabytes(pid: number) {
  return Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);
}

/** Prints medians, and each rate as a multiple of the first target's. */
export async function compare(targets: Target[], { rounds, seconds }) {
  const runs = targets.map(() => ({ 1: [], 64: [] }));
  for (const target of targets) await wrk(target, 64, 2);
  for (let round = 0; round < rounds; round++) {
    for (const connections of [1, 64]) {
      for (const [at, target] of targets.entries()) {
        runs[at][connections].push(await wrk(target, connections, seconds));
      }
    }
  }
  const of = (at, connections, figure) => median(runs[at][connections].map((run) => run[figure]));
  const rows = targets.map(({ name, pid }, at) => [
    name,
    {
      "1 connection, req/s": Math.round(of(at, 1, "rate")),
      "64, req/s": Math.round(of(at, 64, "rate")),
      "64, p99 ms": Math.round(of(at, 64, "p99")),
      [`64, times ${targets[0].name}`]: +(of(at, 64, "rate") / of(0, 64, "rate")).toFixed(2),
      "peak MB": peakMegabytes(pid),
    },
  ]);
  console.table(Object.fromEntries(rows));
}
