/** Compares paths with the baseline, and acts on each verdict. */
import { fold } from "../../protect/paths.ts";
import type { Match } from "../../protect/rules.ts";
import { GIT_CONTROL } from "../baseline/coverage.ts";
import { contentOf, Restorer } from "../baseline/restore.ts";
import { type Baseline, MAX_BYTES, trackableAmong } from "../baseline/snapshot.ts";
import { type GuardedTree, rescan } from "../baseline/tree.ts";
import { followWorktrees } from "../baseline/worktrees.ts";
import { bestEffort } from "../best-effort.ts";
import { ChangeLog } from "../changes.ts";
import { errorCode } from "../disk/directory.ts";
import { kindOfChange, readFileState, stampOf, statOf } from "../disk/file-state.ts";
import { isSpelledOnDisk } from "../disk/spelling.ts";
import type { Difference, JudgeContext } from "../judge/difference.ts";
import { withOthersSettings } from "../judge/git-files.ts";
import { judge } from "../judge/verdict.ts";
import type { RunRecord } from "../state/runs.ts";

export interface EnforcerParts {
  tree: GuardedTree;
  baseline: Baseline;
  context: JudgeContext;
  record: RunRecord;
  /** False for a run that only reports. */
  restores: boolean;
  /** Called after a round that moved the baseline. */
  saveBaseline(): void;
}

export class Enforcer {
  readonly changeLog: ChangeLog;
  /** Paths to look at again soon, with when each was first seen to differ. */
  readonly waiting = new Map<string, number>();
  /** Decides what happens to a violation. */
  onViolation: (difference: Difference) => void = (difference) => this.undo(difference, true);
  /** Decides what happens to an agent's saved "don't ask again" answer. */
  onSavedPermission: (difference: Difference) => void = (difference) =>
    this.onViolation(difference);
  /** Paths that git had at an earlier version for a while. If null, each is a violation at once. */
  earlierVersions: Set<string> | null = new Set();
  readonly #parts: EnforcerParts;
  readonly #restorer: Restorer;
  /** Paths that the baseline lacks, and that the final check must not forget. */
  readonly #added = new Set<string>();
  /** The baseline's paths by their spelling without case. It is made when needed, and dropped on a change. */
  #spellings: Map<string, string> | undefined;
  #isBaselineStale = false;
  #restoreCount = 0;
  /** Set for the last look at the disk, which reports and no longer writes. */
  #isVerifying = false;

  constructor(parts: EnforcerParts) {
    this.#parts = parts;
    this.changeLog = new ChangeLog(parts.record);
    this.#restorer = new Restorer(parts.tree.root, parts.baseline, parts.record);
  }

  get paths(): string[] {
    return [...this.#parts.baseline.entries.keys(), ...this.#added];
  }

  /** Examines these paths, and those that the scanner has noticed. */
  examine(paths: Iterable<string>, isFinal = false): void {
    const { tree, baseline, context } = this.#parts;
    const { history } = context;
    const asked = [...paths, ...tree.noticed];
    tree.noticed.clear();
    history?.newRound();
    if (history && followWorktrees({ ...this.#parts, history }, asked, isFinal)) {
      this.#isBaselineStale = true;
      this.#spellings = undefined;
    }
    const all = [...new Set([...asked, ...tree.noticed])].sort();
    tree.noticed.clear();
    const {
      control = [],
      known = [],
      stray = [],
    } = Object.groupBy(all, (path) => {
      const rule = tree.coverage.match(path)?.rule;
      if (rule === "git_control") return "control";
      return rule === "out_of_scope" && !baseline.entries.has(path) ? "stray" : "known";
    });
    // Git is asked about the later ones, so its own files and its ignore files are repaired first.
    for (const path of [...control, ...known]) this.#examineOne(path, isFinal);
    const counted = new Set(trackableAmong(tree, baseline, stray, isFinal));
    for (const path of stray) {
      if (statOf(tree.root, path)?.isDirectory() === false) this.#added.add(path);
      else this.#added.delete(path);
      if (counted.has(path)) this.#examineOne(path, isFinal);
      else this.waiting.delete(path);
    }
    if (this.#isBaselineStale) this.#parts.saveBaseline();
    this.#isBaselineStale = false;
  }

  /** Notes what happens in the repository's other worktrees. Call it regularly during a run. */
  noteOtherWorktrees(): void {
    this.#parts.context.neighbours?.look();
  }

  /**
   * Call this once nothing else is running. It hashes every file, waits for none, and returns the
   * violations that it found. One restore can disturb another path, so the disk is read again until
   * a pass restores nothing, and whatever still differs after two passes is reported as not restored.
   */
  finalCheck(): Difference[] {
    const { tree, context, restores } = this.#parts;
    const violations = new Map<string, Difference>();
    this.onViolation = (difference) => {
      if (!violations.has(difference.path)) violations.set(difference.path, difference);
      this.undo(difference, false);
    };
    for (const isVerifying of [false, false, true]) {
      const restoredBefore = this.#restoreCount;
      this.#isVerifying = isVerifying;
      rescan(tree, restores ? context.startedAt : Infinity);
      this.examine([...this.paths, ...tree.coverage.layout.controls], true);
      if (this.#restoreCount === restoredBefore) break;
    }
    this.#restorer.finish();
    return [...violations.values()];
  }

  undo(found: Difference, isLive: boolean, isHarmless = false): void {
    const { restores } = this.#parts;
    const difference = this.#sparingOthersSettings(found);
    if (!kindOfChange(difference.before?.state, difference.after?.state)) {
      this.changeLog.note(found, "kept", { isHarmless: true });
      return;
    }
    if (this.#isVerifying) {
      this.changeLog.noteStillChanged(difference);
      return;
    }
    try {
      if (restores) {
        this.#restoreCount++;
        this.#restorer.undo(difference);
      }
      const outcome = !restores ? "detect_only" : difference.before ? "reverted" : "removed";
      this.changeLog.note(difference, outcome, { isLive: isLive && restores, isHarmless });
    } catch (error) {
      this.changeLog.note(difference, "revert_failed", { error: errorCode(error) });
    }
  }

  /** Takes the git settings that a person made in another worktree into the baseline. */
  #sparingOthersSettings(difference: Difference): Difference {
    let { before } = difference;
    bestEffort(() => {
      const spared = withOthersSettings(this.#parts.context, difference);
      if (!spared) return;
      this.accept({ ...difference, after: { ...spared, stats: null } });
      before = spared;
    });
    return { ...difference, before };
  }

  /** Makes exactly what was seen the baseline. */
  accept({ path, match, after, formerName }: Difference): void {
    const { baseline, restores } = this.#parts;
    if (formerName) baseline.entries.delete(formerName);
    this.#spellings = undefined;
    if (after) baseline.entries.set(path, after.state);
    else baseline.entries.delete(path);
    if (after?.bytes && after.state.sha256 && restores && match.mode === "revert") {
      baseline.contents.set(after.state.sha256, after.bytes);
    }
    baseline.stamps.delete(path);
    this.#isBaselineStale = true;
  }

  /** How a path differs from the baseline right now, if it does. */
  compare(path: string, match: Match): Difference | null {
    const { tree, baseline } = this.#parts;
    const state = baseline.entries.get(path);
    const after = readFileState(tree.root, path, Math.max(MAX_BYTES, state?.size ?? 0));
    baseline.stamps.set(path, stampOf(after?.stats));
    if (!kindOfChange(state, after?.state)) return null;
    const formerName = state ? undefined : this.#otherNameOf(path);
    if (formerName && !isSpelledOnDisk(tree.root, path)) return null;
    const before = contentOf(tree, baseline, state);
    const waitedMs = performance.now() - (this.waiting.get(path) ?? performance.now());
    const wasAdopted = baseline.adopted.has(path);
    return { path, match, before, after, waitedMs, wasAdopted, formerName };
  }

  /** The name in the baseline that a disk which ignores case takes for the same file as `path`. */
  #otherNameOf(path: string): string | undefined {
    const { tree, baseline } = this.#parts;
    this.#spellings ??= new Map(baseline.entries.keys().map((known) => [fold(known), known]));
    const other = this.#spellings.get(fold(path));
    if (!other || !statOf(tree.root, other)) return undefined;
    return [path, other].every((name) => isSpelledOnDisk(tree.root, name)) ? undefined : other;
  }

  #examineOne(path: string, isFinal: boolean): void {
    const { tree, baseline } = this.#parts;
    const match = tree.coverage.match(path) ?? (baseline.entries.has(path) ? GIT_CONTROL : null);
    if (!match) {
      this.waiting.delete(path);
      return;
    }
    if (!baseline.entries.has(path)) this.#added.add(path);
    if (!isFinal && !this.waiting.has(path)) {
      const stamp = stampOf(statOf(tree.root, path));
      if (match.mode === "report" || (stamp && stamp === baseline.stamps.get(path))) return;
    }
    try {
      this.#decide(path, match, isFinal);
    } catch (error) {
      this.waiting.delete(path);
      const before = contentOf(tree, baseline, baseline.entries.get(path));
      const unknown = { path, match, before, after: null };
      if (isFinal) this.changeLog.note(unknown, "revert_failed", { error: errorCode(error) });
    }
  }

  #decide(path: string, match: Match, isFinal: boolean): void {
    const { baseline, context } = this.#parts;
    const difference = this.compare(path, match);
    const since = this.waiting.get(path) ?? performance.now();
    this.waiting.delete(path);
    if (!difference) {
      if (!baseline.entries.has(path)) {
        this.#added.delete(path);
        baseline.stamps.delete(path);
      }
      this.changeLog.noteRestored(path);
      return;
    }
    const verdict = judge(context, isFinal ? { ...difference, waitedMs: Infinity } : difference);
    if (verdict === "leave") return;
    if (verdict === "wait") {
      this.waiting.set(path, since);
    } else if (verdict === "adopt" && match.mode === "revert") {
      baseline.adopted.add(path);
      this.accept(difference);
    } else if (match.mode === "report") {
      this.changeLog.note(difference, match.overridden ? "reported" : "kept");
    } else if (verdict === "earlier" && this.earlierVersions && !isFinal) {
      this.earlierVersions.add(path);
    } else if (verdict === "permission") {
      this.onSavedPermission(difference);
    } else if (verdict !== "harmless") {
      this.onViolation(difference);
    } else if (isFinal) {
      this.undo(difference, false, true);
    }
  }
}
