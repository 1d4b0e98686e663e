/** Git through the broker, beside the same `git http-backend` reached directly. */
import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { openDesk, TOKEN } from "../broker/desk.ts";
import { commit } from "../git/builders.ts";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { onBun, onDeno, onWorkerd } from "../support/runtimes.ts";
import { scratch } from "../support/scratch.ts";

const RUNTIMES = { bun: onBun, deno: onDeno, workerd: onWorkerd };
const ROUNDS = 21;
const LARGE_MEGABYTES = [100, 500];

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const fileAt = (index) => `src/${index % 40}/${index % 7}/file${index}.ts`;
const source = () => `${randomBytes(3000).toString("base64").replace(/.{60}/g, "$&\n")}\n`;

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** 2,000 files of 4 KB, and then 1,000 commits that each rewrite one. */
async function fill({ remote, first }) {
  const file = (index, text = source()) =>
    `M 644 inline ${fileAt(index)}\ndata ${text.length}\n${text}\n`;
  const head = (time) =>
    `commit refs/heads/main\ncommitter C <c@example.com> ${time} +0000\ndata 0\n`;
  const stream = [
    `${head(1)}from ${first}\n`,
    ...Array.from({ length: 2000 }, (_, index) => file(index)),
    ...Array.from({ length: 1000 }, (_, index) => head(index + 2) + file(index)),
  ];
  await tryGit(remote.path, ["fast-import"], stream.join(""));
  await git(remote.path, "repack", "-adq");
}

async function clone(url, ...flags) {
  const path = scratch();
  const milliseconds = await timed(() => git(path, "clone", "-q", ...flags, url, "."));
  rmSync(path, { recursive: true });
  return milliseconds;
}

/** Rounds take turns at going first, after two that warm up. */
async function compare(urls, measure) {
  const times = { direct: [], broker: [] };
  for (let round = -2; round < ROUNDS; round++) {
    for (const side of round % 2 ? ["direct", "broker"] : ["broker", "direct"]) {
      const milliseconds = await measure(urls[side]);
      if (round >= 0) times[side].push(milliseconds);
    }
  }
  const [direct, broker] = [median(times.direct), median(times.broker)];
  const ratio = Number((broker / direct).toFixed(2));
  return { "direct, ms": Math.round(direct), "broker, ms": Math.round(broker), ratio };
}

const urlsOf = (desk) => ({
  direct: desk.remote.url.replace("//", `//x:${TOKEN}@`),
  broker: desk.url,
});

async function speed(site, upstream) {
  const desk = await openDesk(site, upstream);
  const urls = urlsOf(desk);
  const tiny = await compare(urls, (url) => clone(url));
  await fill(desk);
  const ordinary = await compare(urls, (url) => clone(url));
  const work = await desk.clone();
  let count = 0;
  const push = await compare(urls, async (url) => {
    const files = [1, 2, 3].map(() => [fileAt(count++), source()]);
    await commit(work, "Change three files", Object.fromEntries(files));
    return timed(() => git(work, "push", "-q", url, "HEAD:refs/heads/agent/x"));
  });
  console.table({ "clone, 2 files": tiny, "clone, 2,000 files": ordinary, "push, 3 files": push });
}

function residentMegabytes(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Math.round((new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1] * 1024) / 1e6);
}

async function memory(site, upstream) {
  const pid = site.child?.pid ?? Number(await Bun.$`pgrep -P ${process.pid} workerd`.text());
  const desk = await openDesk(site, upstream);
  const { path } = desk.remote;
  await git(path, "config", "core.compression", "0");
  await git(path, "config", "core.bigFileThreshold", "1m");
  const [rows, file] = [{}, join(scratch(), "random")];
  let size = 0;
  for (const megabytes of LARGE_MEGABYTES) {
    for (; size < megabytes; size += 10) {
      writeFileSync(file, randomBytes(10_000_000));
      await git(path, "tag", `blob${size}`, await git(path, "hash-object", "-w", file));
    }
    const direct = await clone(urlsOf(desk).direct, "--mirror");
    // Resets the peak.
    writeFileSync(`/proc/${pid}/clear_refs`, "5");
    const before = residentMegabytes(pid, "VmRSS");
    const broker = await clone(desk.url, "--mirror");
    rows[`clone, ${megabytes} MB`] = {
      "direct, ms": Math.round(direct),
      "broker, ms": Math.round(broker),
      "resident before, MB": before,
      "peak, MB": residentMegabytes(pid, "VmHWM"),
    };
  }
  console.table(rows);
}

export async function run([runtime = "bun", only]: string[]) {
  if (!RUNTIMES[runtime]) throw new Error("Usage: broker [bun|deno|workerd] [speed|memory]");
  console.log(`${cpus().length} x ${cpus()[0].model}, on ${runtime}`);
  const upstream = startGitUpstream({ token: TOKEN });
  try {
    await using site = await RUNTIMES[runtime]({ GATEHOUSE_ALLOW_HOSTS: upstream.host });
    if (only !== "memory") await speed(site, upstream);
    if (only !== "speed") await memory(site, upstream);
  } finally {
    await upstream.stop();
  }
}
