/**
 * The baseline on disk, from which the next run repairs one that was killed. Each file is replaced
 * whole, and checked against a SHA-256 when read. Nothing is synced: it outlasts a process, and
 * after a power cut it is either sound or refused.
 */
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import type { Rules } from "../../protect/rules.ts";
import type { Layout } from "../baseline/coverage.ts";
import type { Baseline } from "../baseline/snapshot.ts";
import { type FileState, sha256 } from "../disk/file-state.ts";
import type { Repository } from "../git/repository.ts";
import type { ProcessId } from "../process/descendants.ts";
import { makePrivateDirectory, type Workspace } from "./workspace.ts";

const FORMAT = "gatehouse.cage-journal.v1";

export interface RunSpec {
  id: string;
  pid: number;
  startedAt: number;
  rules: Rules;
  layout: Layout;
  repository: Repository | null;
  /** False for a run that only reports. */
  restores: boolean;
}

interface Stored extends RunSpec {
  format: string;
  entries: [string, FileState][];
  contents: string[];
  ignored: string[];
  adopted: string[];
}

export interface Interrupted {
  spec: RunSpec;
  baseline: Baseline;
  processes: ProcessId[];
}

function replace(path: string, content: string | Buffer): void {
  writeFileSync(`${path}.new`, content, { mode: 0o600 });
  renameSync(`${path}.new`, path);
}

/** A line with the digest of the rest, then JSON. */
function writeChecked(path: string, value: unknown): void {
  const text = JSON.stringify(value);
  replace(path, `${sha256(text)}\n${text}`);
}

function verified(bytes: Buffer, digest: string): Buffer {
  if (sha256(bytes) !== digest) throw new Error("a checksum does not match");
  return bytes;
}

function readChecked<Value>(path: string): Value {
  const bytes = readFileSync(path);
  return JSON.parse(verified(bytes.subarray(65), bytes.toString("latin1", 0, 64)).toString());
}

export class Journal {
  readonly #directory: string;

  constructor({ state }: Workspace) {
    this.#directory = join(state, "journal");
  }

  /** The snapshot goes last, so that it never names content that is not there. */
  save(spec: RunSpec, { entries, contents, ignored, adopted }: Baseline): void {
    makePrivateDirectory(join(this.#directory, "contents"));
    for (const [digest, bytes] of contents) {
      const path = join(this.#directory, "contents", digest);
      if (!existsSync(path)) replace(path, bytes);
    }
    writeChecked(join(this.#directory, "snapshot"), {
      format: FORMAT,
      ...spec,
      entries: [...entries],
      contents: [...contents.keys()],
      ignored: [...ignored],
      adopted: [...adopted],
    } satisfies Stored);
  }

  saveProcesses(processes: ProcessId[]): void {
    writeChecked(join(this.#directory, "processes"), processes);
  }

  /** Null if the last run ended in order, or died before its command started. */
  load(): Interrupted | null {
    const at = (...names: string[]): string => join(this.#directory, ...names);
    if (!existsSync(at("snapshot")) && !existsSync(at("processes"))) return null;
    try {
      const { format, entries, contents, ignored, adopted, ...spec } = readChecked<Stored>(
        at("snapshot"),
      );
      if (format !== FORMAT) throw new Error("a newer version wrote it");
      const baseline: Baseline = {
        entries: new Map(entries),
        contents: new Map(
          contents.map((name) => [name, verified(readFileSync(at("contents", name)), name)]),
        ),
        ignored: new Set(ignored),
        adopted: new Set(adopted),
        stamps: new Map(),
      };
      // A journal from the first release lacks these lists.
      spec.rules.exempt ??= [];
      spec.layout.worktrees ??= [];
      return {
        spec,
        baseline,
        processes: existsSync(at("processes")) ? readChecked(at("processes")) : [],
      };
    } catch (error) {
      throw new GatehouseError(
        "CAGE_JOURNAL_CORRUPT",
        `The journal of an interrupted run is damaged (${(error as Error).message}), so nothing was restored. Check the protected files yourself, then delete ${this.#directory}.`,
      );
    }
  }

  clear(): void {
    for (const name of ["processes", "snapshot", ""]) {
      rmSync(join(this.#directory, name), { recursive: true, force: true });
    }
  }
}
