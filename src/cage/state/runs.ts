/** What outlasts a run: its log of events, its report, and the quarantine of what it undid. */
import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { bestEffort } from "../best-effort.ts";
import { type FileState, MEBIBYTE } from "../disk/file-state.ts";
import type { Content } from "../judge/history.ts";
import { makePrivateDirectory, type Workspace } from "./workspace.ts";

export const QUARANTINE_BYTES = 128 * MEBIBYTE;
const QUARANTINE_VERSIONS = 10_000;
const MAX_EVENTS = 100_000;
/** Runs with and without a quarantine are counted apart, so that clean runs never push out a saved edit. */
const RUNS_KEPT = 20;

/** One version of a path that a restore displaced. */
export interface Undone {
  path: string;
  rule: string | null;
  /** What the cage put back, and what it found. Null is no file. */
  before: FileState | null;
  after: FileState | null;
}

export interface Run {
  id: string;
  directory: string;
}

/** Ids sort by time. */
export function newRunId(time: number): string {
  const stamp = new Date(time).toISOString().replace(/[-:Z]/g, "").replace(/[T.]/g, "-");
  return `${stamp}-${crypto.randomUUID().slice(0, 4)}`;
}

/** Newest first. */
export function listRuns({ state }: Workspace): Run[] {
  const runs = join(state, "runs");
  const ids = existsSync(runs) ? readdirSync(runs).sort().reverse() : [];
  return ids.map((id) => ({ id, directory: join(runs, id) }));
}

function hasQuarantine({ directory }: Run): boolean {
  return existsSync(join(directory, "undone.jsonl"));
}

/** A last line without its newline was cut short by a crash. */
export function readJsonLines<Value>(path: string): Value[] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

export function undoneIn({ directory }: Run): Undone[] {
  return readJsonLines(join(directory, "undone.jsonl"));
}

export function statusOf({ directory }: Run): { status: string; exit_code: number } | undefined {
  return readJsonLines<{ status: string; exit_code: number }>(join(directory, "report.json"))[0];
}

export function quarantined({ directory }: Run, state: FileState | null): Buffer | null {
  const path = state?.sha256 && join(directory, "contents", state.sha256);
  return path && existsSync(path) ? readFileSync(path) : null;
}

/** No method throws: a full disk must not stop a restore. */
export class RunRecord {
  readonly log: string;
  /** Paths with a displaced version that could not be kept. */
  readonly lost = new Set<string>();
  readonly #directory: string;
  readonly #versions = new Set<string>();
  readonly #stored = new Set<string>();
  #bytes = 0;
  #events = 0;

  constructor(workspace: Workspace, id: string) {
    const kinds = Object.values(
      Object.groupBy(listRuns(workspace), (run) => `${hasQuarantine(run)}`),
    );
    for (const old of kinds.flatMap((runs) => runs.slice(RUNS_KEPT - 1))) {
      if (old.id !== id) rmSync(old.directory, { recursive: true, force: true });
    }
    this.#directory = join(workspace.state, "runs", id);
    this.log = join(this.#directory, "events.jsonl");
  }

  /** Callers pass names, rules and digests, never content. */
  event(event: string, fields: object): void {
    if (this.#events++ >= MAX_EVENTS) return;
    this.#append("events.jsonl", { time: new Date().toISOString(), event, ...fields });
  }

  finish(report: object): void {
    this.#append("report.json", report);
  }

  keep(path: string, rule: string | null, before: Content | null, after: Content | null): void {
    const version = `${after?.state.sha256} ${after?.state.mode} ${path}`;
    if (this.#versions.has(version)) return;
    const undone: Undone = {
      path,
      rule,
      before: before?.state ?? null,
      after: after?.state ?? null,
    };
    const isKept =
      this.#versions.size < QUARANTINE_VERSIONS &&
      this.#store(after) &&
      this.#append("undone.jsonl", undone);
    if (isKept) {
      this.#versions.add(version);
      this.#store(before);
    } else this.lost.add(path);
  }

  #store(content: Content | null): boolean {
    if (content?.state.type !== "file" && content?.state.type !== "link") return true;
    const { bytes, state } = content;
    if (!bytes || !state.sha256) return false;
    if (this.#stored.has(state.sha256)) return true;
    if (this.#bytes + bytes.length > QUARANTINE_BYTES) return false;
    this.#bytes += bytes.length;
    const path = join(this.#directory, "contents", state.sha256);
    const isStored = this.#attempt(() => writeFileSync(path, bytes, { mode: 0o600 }));
    if (isStored) this.#stored.add(state.sha256);
    return isStored;
  }

  #append(name: string, value: object): boolean {
    const line = `${JSON.stringify(value)}\n`;
    return this.#attempt(() => appendFileSync(join(this.#directory, name), line, { mode: 0o600 }));
  }

  #attempt(write: () => void): boolean {
    return bestEffort(() => {
      makePrivateDirectory(join(this.#directory, "contents"));
      write();
    });
  }
}
