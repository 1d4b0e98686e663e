/** Drives servers with wrk, in interleaved rounds. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { scratch } from "../support/scratch.ts";

export interface Target {
  name: string;
  url: string;
  /** Sent in turn. */
  requests: { body: object; apiKey?: string }[];
  /** What the body of every answer must hold. */
  expected: string;
  pid: number;
}

export function requirePrograms(...names: string[]) {
  const missing = names.filter((name) => !Bun.which(name));
  if (missing.length > 0) throw new Error(`Put ${missing.join(" and ")} on the PATH`);
}

/** Each flag has the type of its default. */
export function readFlags(args: string[], defaults: object) {
  const options = Object.fromEntries(
    Object.keys(defaults).map((name) => [name, { type: "string" }]),
  );
  const given = Object.entries(parseArgs({ args, options }).values);
  return {
    ...defaults,
    ...Object.fromEntries(given.map(([name, text]) => [name, defaults[name].constructor(text)])),
  };
}

export async function wrk(
  { name, url, requests: sent, expected }: Target,
  connections: number,
  seconds: number,
) {
  const script = join(scratch(), "request.lua");
  writeFileSync(
    `${script}.txt`,
    sent.map(({ body, apiKey = "none" }) => `${apiKey} ${JSON.stringify(body)}\n`).join(""),
  );
  writeFileSync(
    script,
    `all, at = {}, 0
    function init()
      for line in io.lines([==[${script}.txt]==]) do
        local key, body = line:match("(%S+) (.*)")
        local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer " .. key }
        all[#all + 1] = wrk.format("POST", nil, headers, body)
      end
    end
    function request()
      at = at % #all + 1
      return all[at]
    end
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

/** `VmHWM` is the peak of resident memory, and `VmRSS` its present size. */
export function megabytes(pid: number, field = "VmHWM") {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Math.round(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1] / 1024);
}

/** Prints and gives medians. A ratio is to the first target's rate in the same round. */
export async function compare(targets: Target[], { rounds, seconds }) {
  const runs = targets.map(() => ({ 1: [], 64: [] }));
  for (const target of targets) await wrk(target, 64, 2 * seconds);
  for (let round = 0; round < rounds; round++) {
    for (const connections of [1, 64]) {
      for (const [at, target] of targets.entries()) {
        runs[at][connections].push(await wrk(target, connections, seconds));
      }
    }
  }
  const results = targets.map(({ name, pid }, at) => {
    const of = (connections, figure) => median(runs[at][connections].map((run) => run[figure]));
    const ratio = (connections) => {
      const all = runs[at][connections].map(
        ({ rate }, round) => rate / runs[0][connections][round].rate,
      );
      const [middle, low, high] = [median(all), Math.min(...all), Math.max(...all)].map((one) =>
        one.toFixed(2),
      );
      return `${middle} (${low} to ${high})`;
    };
    const [one, many] = [of(1, "rate"), of(64, "rate")];
    const row = {
      "1 connection, req/s": Math.round(one),
      "1, ratio": ratio(1),
      "64, req/s": Math.round(many),
      "64, ratio": ratio(64),
      "64, p99 ms": Math.round(of(64, "p99")),
      "peak MB": megabytes(pid),
    };
    return { name, one, many, row };
  });
  console.table(Object.fromEntries(results.map(({ name, row }) => [name, row])));
  return results;
}
