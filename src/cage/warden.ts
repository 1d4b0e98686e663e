/** Compares paths with the baseline, and acts on each verdict. */
import type { Match } from "../protect/rules.ts";
import { Tally } from "./changes.ts";
import { GIT_CONTROL } from "./coverage.ts";
import { errorCode } from "./disk/directory.ts";
import { kindOfChange, readEntry, stampOf, statOf } from "./disk/entry.ts";
import { unlock } from "./disk/write.ts";
import { ignoredAmong } from "./git/scope.ts";
import { type Court, type Difference, judge } from "./judge/verdict.ts";
import { contentOf, Restorer } from "./restore.ts";
import { type Baseline, type Ground, MAX_BYTES } from "./snapshot.ts";
import type { RunRecord } from "./state/runs.ts";

export interface Charge {
  ground: Ground;
  baseline: Baseline;
  court: Court;
  record: RunRecord;
  /** False for a run that only reports. */
  restores: boolean;
  /** Called after a round that moved the baseline. */
  saveBaseline(): void;
}

export class Warden {
  readonly tally: Tally;
  /** Paths to look at again soon, with when each was first seen to differ. */
  readonly waiting = new Map<string, number>();
  /** Decides what happens to a violation. */
  onViolation: (difference: Difference) => void = (difference) => this.undo(difference, true);
  readonly #charge: Charge;
  readonly #restorer: Restorer;
  /** Paths that the baseline lacks, and that the final check must not forget. */
  readonly #added = new Set<string>();
  #isBaselineStale = false;

  constructor(charge: Charge) {
    this.#charge = charge;
    this.tally = new Tally(charge.record);
    this.#restorer = new Restorer(charge.ground.root, charge.baseline, charge.record);
  }

  get paths(): string[] {
    return [...this.#charge.baseline.entries.keys(), ...this.#added];
  }

  /** Examines these paths, and those that the survey has noticed. */
  examine(paths: Iterable<string>, isFinal = false): void {
    const { ground, baseline, court } = this.#charge;
    const all = [...new Set([...paths, ...ground.noticed])].sort();
    ground.noticed.clear();
    court.history?.forgetHead();
    const { stray = [], known = [] } = Object.groupBy(all, (path) =>
      !baseline.entries.has(path) && ground.coverage.match(path)?.rule === "out_of_scope"
        ? "stray"
        : "known",
    );
    // Known files go first: among them are the ignore files that decide about the strays.
    for (const path of known) this.#examineOne(path, isFinal);
    for (const path of this.#unignored(stray)) this.#examineOne(path, isFinal);
    if (this.#isBaselineStale) this.#charge.saveBaseline();
    this.#isBaselineStale = false;
  }

  /**
   * The last word, once nothing else is running: every file is hashed, and nothing waits.
   * Returns the violations that it found.
   */
  settle(): Difference[] {
    const { root, survey, coverage } = this.#charge.ground;
    const { restores } = this.#charge;
    for (const top of coverage.tops) survey.refresh(top);
    survey.sweep();
    for (const top of coverage.layout.gitDirectories) survey.revisit(top);
    // A directory that its owner cannot read could hide anything.
    for (const directory of restores ? [...survey.unreadable] : []) {
      if ((statOf(root, directory)?.ctimeMs ?? 0) < this.#charge.court.startedAt) continue;
      unlock(root, directory);
      survey.revisit(directory);
    }
    const violations: Difference[] = [];
    this.onViolation = (difference) => {
      violations.push(difference);
      this.undo(difference, false);
    };
    this.examine(this.paths, true);
    this.#restorer.finish();
    return violations;
  }

  undo(difference: Difference, isLive: boolean, isHarmless = false): void {
    const { restores } = this.#charge;
    try {
      if (restores) this.#restorer.undo(difference);
      const outcome = !restores ? "detect_only" : difference.before ? "reverted" : "removed";
      this.tally.note(difference, outcome, { isLive: isLive && restores, isHarmless });
    } catch (error) {
      this.tally.note(difference, "revert_failed", { error: errorCode(error) });
    }
  }

  /** Makes exactly what was seen the baseline. */
  accept({ path, match, after }: Difference): void {
    const { baseline, restores } = this.#charge;
    if (after) baseline.entries.set(path, after.entry);
    else baseline.entries.delete(path);
    if (after?.bytes && after.entry.sha256 && restores && match.mode === "revert") {
      baseline.contents.set(after.entry.sha256, after.bytes);
    }
    baseline.stamps.delete(path);
    this.#isBaselineStale = true;
  }

  /** How a path differs from the baseline right now, if it does. */
  compare(path: string, match: Match): Difference | null {
    const { ground, baseline } = this.#charge;
    const entry = baseline.entries.get(path);
    const after = readEntry(ground.root, path, Math.max(MAX_BYTES, entry?.size ?? 0));
    baseline.stamps.set(path, stampOf(after?.stats));
    if (!kindOfChange(entry, after?.entry)) return null;
    const before = contentOf(ground, baseline, entry);
    const waitedMs = Date.now() - (this.waiting.get(path) ?? Date.now());
    return { path, match, before, after, waitedMs, wasAdopted: baseline.adopted.has(path) };
  }

  #unignored(paths: string[]): string[] {
    const { ground, baseline } = this.#charge;
    const present = paths.filter((path) => {
      const isFile = statOf(ground.root, path)?.isDirectory() === false;
      if (!isFile) this.waiting.delete(path);
      return isFile && !baseline.ignored.has(path);
    });
    for (const path of present) this.#added.add(path);
    try {
      const ignored = ground.git ? ignoredAmong(ground.git, present) : new Set();
      return present.filter((path) => !ignored.has(path));
    } catch {
      return present;
    }
  }

  #examineOne(path: string, isFinal: boolean): void {
    const { ground, baseline } = this.#charge;
    const match = ground.coverage.match(path) ?? (baseline.entries.has(path) ? GIT_CONTROL : null);
    if (!match) return;
    if (!baseline.entries.has(path)) this.#added.add(path);
    if (!isFinal && !this.waiting.has(path)) {
      const stamp = stampOf(statOf(ground.root, path));
      if (match.mode === "report" || (stamp && stamp === baseline.stamps.get(path))) return;
    }
    try {
      this.#decide(path, match, isFinal);
    } catch (error) {
      this.waiting.delete(path);
      const unknown = {
        path,
        match,
        before: contentOf(ground, baseline, baseline.entries.get(path)),
        after: null,
      };
      if (isFinal) this.tally.note(unknown, "revert_failed", { error: errorCode(error) });
    }
  }

  #decide(path: string, match: Match, isFinal: boolean): void {
    const { baseline, court } = this.#charge;
    const difference = this.compare(path, match);
    const since = this.waiting.get(path) ?? Date.now();
    this.waiting.delete(path);
    if (!difference) {
      if (!baseline.entries.has(path)) {
        this.#added.delete(path);
        baseline.stamps.delete(path);
      }
      this.tally.noteSound(path);
      return;
    }
    const verdict = judge(court, isFinal ? { ...difference, waitedMs: Infinity } : difference);
    if (verdict === "leave") return;
    if (verdict === "wait") {
      this.waiting.set(path, since);
    } else if (verdict === "adopt") {
      baseline.adopted.add(path);
      this.accept(difference);
    } else if (match.mode === "report") {
      this.tally.note(difference, match.overridden ? "reported" : "kept");
    } else if (verdict === "undo") {
      this.onViolation(difference);
    } else if (isFinal) {
      this.undo(difference, false, true);
    }
  }
}
