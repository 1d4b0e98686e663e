/** `gatehouse cage -- command`: one run, from the snapshot to the report. */
import { join } from "node:path";
import { isatty } from "node:tty";
import { GatehouseError } from "../base/errors.ts";
import {
  type AgentCommand,
  checkRunsHooks,
  daemonDirectories,
  findAgent,
  leavingFlag,
} from "./agents/known.ts";
import { type HookWriter, prepareLaunch } from "./agents/launch.ts";
import { bestEffort } from "./best-effort.ts";
import { errorCode } from "./disk/directory.ts";
import type { Confinement, Enclosure } from "./enclosure.ts";
import type { Environment } from "./git/run.ts";
import {
  descendants,
  detachedProcesses,
  type ProcessId,
  terminate,
} from "./process/descendants.ts";
import { commandEnvironment, RUN_VARIABLE } from "./process/environment.ts";
import { becomeSupervisor } from "./process/libc.ts";
import { openPushGuard } from "./push/session.ts";
import { type Ending, type Halt, type Layers, type Report, reportOf } from "./report.ts";
import type { Recovery, Session, SessionOptions } from "./session.ts";
import { Monitor } from "./watch/monitor.ts";

export interface WrapOptions extends SessionOptions {
  watch: boolean;
  watchIntervalMs: number;
  contestLimit?: number;
  isolate?: boolean;
  hideSecrets?: boolean;
  passEnv?: string[];
  /** Whether a coding agent is given the hook for this run. */
  hook?: boolean;
  /** Keeps standard output for the report, and sends the command's to standard error. */
  json?: boolean;
}

export interface WrapParts {
  /** The words that run this program again. */
  self: string[];
  /** Gatehouse's own files and directories, for isolation to hide. */
  ownFiles(): string[];
  /** `overrides` are the absolute paths that this run may change. */
  hookWriter(agent: AgentCommand, overrides: string[]): Promise<HookWriter>;
  /** Set for a run with a budget or a seal. */
  enclosure?: Enclosure;
  /** `leavingFlag` is one with which the agent works outside the cage. */
  onStart(layers: Layers, leavingFlag?: string): void;
}

const DEFAULT_CONTEST_LIMIT = 3;
const LIST_PROCESSES_MS = 1000;
const KILLED = 137;

function notStarted(name: string, reason: string): GatehouseError {
  const message = `Could not start ${JSON.stringify(name)} (${reason}). Check that it is executable and on the PATH.`;
  return new GatehouseError("CAGE_SPAWN_FAILED", message);
}

/** Stops fighting over a path: by halting the run, or with a limit of 0 by leaving it until exit. */
function limitRewrites(
  { enforcer, record }: Session,
  limit: number,
  onHalt: (halt: Halt) => void,
): Set<string> {
  const contested = new Set<string>();
  enforcer.onViolation = (difference) => {
    const { path, match } = difference;
    const bursts = enforcer.changeLog.burstsBefore(path);
    const isContested = bursts >= (limit || DEFAULT_CONTEST_LIMIT);
    if (!isContested || limit > 0) enforcer.undo(difference, true);
    if (!isContested || contested.has(path)) return;
    contested.add(path);
    const halt = { path, rule: match.rule, live_restores: bursts };
    record.event(limit > 0 ? "halt" : "contested", halt);
    if (limit > 0) onHalt(halt);
  };
  return contested;
}

/** Runs the command until it ends or must be ended, and leaves none of its processes behind. */
async function supervise(
  session: Session,
  command: string[],
  env: Environment,
  options: WrapOptions,
  adopts: boolean,
  { prefix, onMessage }: Confinement,
): Promise<Ending> {
  const { tree, enforcer, journal, spec, config } = session;
  const interrupted = Promise.withResolvers<void>();
  const contestLimit = options.contestLimit ?? config?.contestLimit ?? DEFAULT_CONTEST_LIMIT;
  let halt: Halt | null = null;
  let signal: string | null = null;
  const contested = limitRewrites(session, contestLimit, (reason) => {
    halt ??= reason;
    interrupted.resolve();
  });
  for (const name of ["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"]) {
    process.on(name, () => {
      // A terminal sends these two to the command as well, and it is the command's to answer.
      if (isatty(0) && (name === "SIGINT" || name === "SIGQUIT")) return;
      signal ??= name;
      interrupted.resolve();
    });
  }

  const monitor = options.watch ? new Monitor(tree, enforcer, options.watchIntervalMs) : null;
  let child: Bun.Subprocess;
  try {
    child = Bun.spawn([...prefix, ...command], {
      env,
      ...(onMessage && { ipc: onMessage, serialization: "json" }),
      stdio: ["inherit", options.json ? 2 : "inherit", "inherit"],
    });
  } catch (error) {
    monitor?.stop();
    journal.clear();
    throw notStarted(command[0] ?? "", errorCode(error));
  }

  let known: ProcessId[] = [];
  function listProcesses(): ProcessId[] {
    const marker = `${RUN_VARIABLE}=${spec.id}`;
    const living = [...descendants(child.pid), ...(adopts ? [] : detachedProcesses(known, marker))];
    if (living.length > 0 && !Bun.deepEquals(living, known))
      bestEffort(() => journal.saveProcesses(living));
    known = living;
    return living;
  }
  listProcesses();
  const timer = setInterval(listProcesses, LIST_PROCESSES_MS);
  await Promise.race([child.exited, interrupted.promise]);
  clearInterval(timer);
  const processes = await terminate(listProcesses);
  const exitCode = processes.survivors === 0 ? await child.exited : (child.exitCode ?? KILLED);
  monitor?.stop();

  const isWatched = monitor?.isComplete ?? false;
  return { exitCode, halt, signal, processes, contestLimit, contested: [...contested], isWatched };
}

export async function wrap(
  session: Session,
  recovery: Recovery | null,
  command: string[],
  options: WrapOptions,
  parts: WrapParts,
): Promise<Report> {
  const { spec, tree, baseline, journal, enforcer, record } = session;
  const { hideSecrets = false, passEnv = [] } = options;
  const [name = ""] = command;
  if (!Bun.which(name)) throw notStarted(name, "ENOENT");

  const agent = findAgent(command);
  // A hook denies calls, and a run that only reports is to change nothing.
  const hooked = options.hook && spec.restores ? agent : undefined;
  if (hooked) checkRunsHooks(hooked, process.env);
  const overrides = spec.rules.overrides.map((path) => join(tree.root, path));
  const hook = hooked && (await parts.hookWriter(hooked, overrides));
  const { enclosure } = parts;
  const ownEnv = commandEnvironment(process.env, spec.id, { hideSecrets, passEnv });
  const plainEnv = enclosure?.environment(ownEnv) ?? ownEnv;
  using launch = agent && prepareLaunch(agent, spec.id, plainEnv, hook, enclosure);
  const env = launch?.env ?? plainEnv;

  using guard = tree.git && openPushGuard(session, tree.git, parts.self);
  if (guard && session.neighbours) session.neighbours.usedByCommand = guard.worktreesUsed;
  // With a person at the terminal, a saved permission is that person's own answer to the agent.
  const isAttended = isatty(0);
  enforcer.onSavedPermission = (difference) => enforcer.undo(difference, false, isAttended);
  const isolates = !!options.isolate || hideSecrets;
  const isolation = {
    hidden: isolates ? [...parts.ownFiles(), ...daemonDirectories(process.env)] : [],
    readOnly: [process.execPath, ...(launch?.readOnly ?? []), ...(guard ? [guard.directory] : [])],
    writable: [...(launch?.writable ?? []), ...(guard?.writableFiles ?? [])],
    hideSecrets,
  };
  const confinement: Confinement = enclosure?.confine?.(isolation, command, env) ?? {
    prefix: isolates
      ? (await import("./process/isolate.ts")).isolationPrefix(tree, baseline, isolation)
      : [],
  };
  const layers: Layers = {
    restore: !spec.restores ? "off" : options.watch ? "live" : "at_exit",
    push_guard: !!guard,
    reaper: becomeSupervisor(),
    isolation: isolates,
    secrets_readable: !hideSecrets,
    hook: hooked?.name ?? null,
  };

  journal.save(spec, baseline);
  record.event("start", { root: tree.root, layers });
  parts.onStart(layers, agent && leavingFlag(agent));
  const ending = await supervise(
    session,
    launch?.command ?? command,
    guard?.guarded(env) ?? env,
    options,
    layers.reaper,
    confinement,
  );
  // Bubblewrap's own first process is among those stopped, and is not counted as the command's.
  if (isolates && ending.processes.stopped > 0) ending.processes.stopped--;
  enforcer.finalCheck();

  const closed = await enclosure?.close();
  const refusals = [...(guard?.refusals() ?? []), ...(closed?.refusals ?? [])];
  const report = {
    ...reportOf(session, { ...ending, layers, recovery, refusals }, options),
    ...closed?.bounds,
  };
  report.limits.push(...(closed?.limits ?? []));
  record.finish(report);
  journal.clear();
  if (!ending.signal) confinement.checkStarted?.();
  return report;
}
