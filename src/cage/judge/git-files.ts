/** Judges a change inside a git directory. */
import { relative } from "node:path";
import { sha256, statOf } from "../disk/file-state.ts";
import { ancestorsOf, nameOf, parentOf } from "../disk/names.ts";
import { refsOf } from "../git/repository.ts";
import type { Difference, JudgeContext, Verdict } from "./difference.ts";
import type { Content, History } from "./history.ts";
import {
  carryOver,
  differsHarmlessly,
  isNewRemote,
  isPreference,
  type KeyTest,
  trackedBranch,
} from "./settings.ts";
import { isHuskySetting } from "./tools.ts";

/**
 * Which keys of a configuration file are taken for a person's work in another worktree. Nothing
 * tells who wrote a shared file, so only keys that cannot weaken the cage are ever among them.
 */
function othersKeys({ root, neighbours }: JudgeContext, history: History, path: string): KeyTest {
  const { gitDirectory, commonDirectory } = history.repository;
  if (nameOf(path) === "config.worktree") {
    return parentOf(path) === relative(root, gitDirectory) ? () => false : isPreference;
  }
  const activity = path === `${relative(root, commonDirectory)}/config` && neighbours?.activity();
  if (!activity) return () => false;
  return (change) => {
    const branch = trackedBranch(change);
    if (!branch) return isPreference(change) || isNewRemote(change);
    if (activity.branches.has(branch)) return true;
    return change.now.length === 0 && !refsOf(history.git).has(branch);
  };
}

/** What to restore in place of `before`, so that a person's settings survive. Null if `before` loses none. */
export function withOthersSettings(context: JudgeContext, difference: Difference): Content | null {
  const { history, coverage } = context;
  const { path, before, after } = difference;
  if (!history || !/^config(\.worktree)?$/.test(coverage.insideGit(path) ?? "")) return null;
  if (!before?.bytes || after?.state.type !== "file" || !after.bytes) return null;
  const isTheirs = othersKeys(context, history, path);
  const bytes = carryOver(history.git, before.bytes, after.bytes, isTheirs);
  return bytes && { state: { ...before.state, size: bytes.length, sha256: sha256(bytes) }, bytes };
}

function judgeSettings(context: JudgeContext, history: History, difference: Difference): Verdict {
  const { path, before, after } = difference;
  if (after?.state.type !== "file" || !after.bytes) return "undo";
  const { git, repository } = history;
  const own = relative(context.root, repository.gitDirectory);
  const shared = relative(context.root, repository.commonDirectory);
  const isTheirs = othersKeys(context, history, path);
  if (before) {
    if (!before.bytes || before.state.mode !== after.state.mode) return "undo";
    const isExcused: KeyTest = (change) =>
      isTheirs(change) || (path === `${shared}/config` && isHuskySetting(history, change));
    return differsHarmlessly(git, before.bytes, after.bytes, isExcused) ? "harmless" : "undo";
  }
  if (parentOf(path) === own) return "undo";
  // The keys of a new repository could move the main work tree, so its file may not start with them.
  const blank = parentOf(path) === shared ? Buffer.alloc(0) : null;
  return differsHarmlessly(git, blank, after.bytes, isTheirs) ? "leave" : "undo";
}

/** `inner` is the path from the innermost git directory that holds it. */
export function judgeGitFile(
  context: JudgeContext,
  difference: Difference,
  inner: string,
): Verdict {
  const { root, history, coverage } = context;
  const { path, after } = difference;
  if (!history) return "undo";
  const own = relative(root, history.repository.gitDirectory);
  // The directory in which git keeps the files of some worktree other than the root.
  const worktree = ancestorsOf(path).find(
    (directory) =>
      directory !== own &&
      nameOf(parentOf(directory)) === "worktrees" &&
      coverage.insideGit(directory) === "",
  );
  if (worktree && !after && !statOf(root, worktree)) return "leave";
  if (path === `${worktree}/commondir`) {
    const isOrdinary = after?.state.type === "file" && after.bytes?.toString() === "../..\n";
    return !after || isOrdinary ? "leave" : "undo";
  }
  return /^config(\.worktree)?$/.test(inner) ? judgeSettings(context, history, difference) : "undo";
}
