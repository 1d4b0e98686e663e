/** Finding and ending the processes that a command started. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { reap } from "./libc.ts";

/** An id alone may be reused; with its start time it names one process. */
export interface ProcessId {
  pid: number;
  started: string;
}

interface Row extends ProcessId {
  parent: number;
  isZombie: boolean;
}

/** Processes that the cage started for its own needs, and whose end the runtime awaits. */
export const OWN_CHILDREN = new Set<number>();

const GRACE_MS = 2000;
const GIVE_UP_MS = 7000;
const isLinux = process.platform === "linux";
const listsChildren = existsSync(`/proc/self/task/${process.pid}/children`);

/** A process's files in /proc vanish when it ends, which may be at any moment. */
function orNothing<Value>(read: () => Value[]): Value[] {
  try {
    return read();
  } catch {
    return [];
  }
}

const BOOT = orNothing(() => [readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()]);

function rowOf(pid: number): Row[] {
  return orNothing(() => {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    // A process whose first thread has ended shows as a zombie while its other threads run.
    const isZombie = fields[0] === "Z" && fields[17] === "1";
    return [{ pid, parent: Number(fields[1]), isZombie, started: `${BOOT} ${fields[19]}` }];
  });
}

function allRows(): Row[] {
  if (isLinux) return readdirSync("/proc").map(Number).filter(Boolean).flatMap(rowOf);
  const listing = Bun.spawnSync(["/bin/ps", "-axo", "pid=,ppid=,state=,lstart="]);
  return [...listing.stdout.toString().matchAll(/^ *(\d+) +(\d+) (\S+) +(.+)$/gm)]
    .map(([, pid, parent, state = "", started = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      isZombie: state.startsWith("Z"),
      started,
    }))
    .filter(({ pid }) => pid !== listing.pid);
}

function childrenOf(pid: number): Row[] {
  return orNothing(() => readdirSync(`/proc/${pid}/task`))
    .flatMap((task) =>
      orNothing(() => readFileSync(`/proc/${pid}/task/${task}/children`, "latin1").split(" ")),
    )
    .map(Number)
    .filter(Boolean)
    .flatMap(rowOf);
}

function below(parents: number[]): Row[] {
  const table = listsChildren ? null : Map.groupBy(allRows(), ({ parent }) => parent);
  const children = (pid: number): Row[] => (table ? (table.get(pid) ?? []) : childrenOf(pid));
  const rows = parents.flatMap(children);
  for (const row of rows) rows.push(...children(row.pid));
  return rows;
}

/** Also reaps adopted orphans that have ended. The runtime reaps `command` itself. */
export function descendants(command: number): ProcessId[] {
  for (;;) {
    const rows = below([process.pid]);
    const ended = rows.filter(
      (row) =>
        row.isZombie &&
        row.parent === process.pid &&
        row.pid !== command &&
        !OWN_CHILDREN.has(row.pid),
    );
    for (const { pid } of ended) reap(pid);
    const living = rows.filter(({ isZombie }) => !isZombie);
    // A process that ended during the listing may have left a child that the listing missed.
    if (living.length > 0 || ended.length === 0)
      return living.map(({ pid, started }) => ({ pid, started }));
  }
}

/** Finds a run's processes that are not this one's children: the recorded ones, those with `marker` in their environment, and their descendants. */
export function detachedProcesses(recorded: ProcessId[], marker: string): ProcessId[] {
  const rows = allRows().filter(
    ({ pid, started }) =>
      recorded.some((one) => one.pid === pid && one.started === started) ||
      orNothing(() => readFileSync(`/proc/${pid}/environ`, "latin1").split("\0")).includes(marker),
  );
  const family = [...rows, ...below(rows.map(({ pid }) => pid))];
  return family.filter(({ pid, isZombie }) => !isZombie && pid !== process.pid);
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended, or belongs to another user; the next look tells which.
  }
}

/** Sends SIGTERM, and after a grace period SIGKILL, until `find` finds nothing. Returns how many ended and how many survived. */
export async function terminate(
  find: () => ProcessId[],
  graceMs: number = GRACE_MS,
): Promise<{ stopped: number; survivors: number }> {
  const asked = new Set<number>();
  const began = performance.now();
  for (let pause = 1; ; pause = Math.min(2 * pause, 20)) {
    const living = find();
    const elapsed = performance.now() - began;
    if (living.length === 0 || elapsed > GIVE_UP_MS) {
      return { stopped: asked.size - living.length, survivors: living.length };
    }
    // A process that was asked to end may start others to clean up. They are left alone while it lives.
    const isLate = elapsed >= graceMs;
    if (isLate || !living.some(({ pid }) => asked.has(pid))) {
      for (const { pid } of living) {
        send(pid, isLate ? "SIGKILL" : "SIGTERM");
        asked.add(pid);
      }
    }
    await Bun.sleep(pause);
  }
}
