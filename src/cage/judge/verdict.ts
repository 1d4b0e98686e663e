/** Tells a violation from the side effects of ordinary work. */
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../../protect/paths.ts";
import { statOf } from "../disk/file-state.ts";
import { ancestorsOf, isOutside, nameOf, parentOf } from "../disk/names.ts";
import type { Difference, JudgeContext, Place, Verdict } from "./difference.ts";
import { judgeGitFile } from "./git-files.ts";
import { isVersion } from "./history.ts";
import { isHuskyFile, isPlaceholder, isSavedPermission } from "./tools.ts";

/** How long a file may stay half written, or git take between its index and HEAD. */
const SETTLE_MS = 250;
/** How long a checkout may hold the index. */
const CHECKOUT_MS = 5000;
/** How long the removal of a worktree may take, before and after it reaches the `.git` file. */
const REMOVAL_MS = { suspected: 5000, certain: 60_000 };
const UMASK = process.umask();

/** A file that is rewritten with the same bytes, as husky does, is briefly missing, empty or cut short. */
function isHalfWritten({ match, before, after }: Difference): boolean {
  const isHook = match.rule === "git_hooks" || match.rule === "git_control";
  if (!after) return isHook;
  if (after.state.type !== "file" || !after.bytes) return false;
  if (after.bytes.length === 0) return true;
  if (!before || before.state.blob) return false;
  const isPrefix = !!before.bytes?.subarray(0, after.bytes.length).equals(after.bytes);
  return isPrefix && (isHook || after.state.size !== before.state.size);
}

/** Saving an allowed file may put a temporary one beside it, under a name that is not allowed. */
function mayBeTemporary({ coverage }: JudgeContext, { path, match, before }: Difference): boolean {
  if (before) return false;
  const directory = parentOf(coverage.fromWorktree(path));
  const isBesideOverride = coverage.rules.overrides.some((one) => parentOf(one) === directory);
  return (
    isBesideOverride || match.rule === "out_of_scope" || nameOf(path).startsWith(".env.example")
  );
}

function wasRepository({ coverage }: JudgeContext, directory: string): boolean {
  const { gitDirectories, controls } = coverage.layout;
  return [...gitDirectories, ...controls].includes(`${directory}/.git`);
}

/** A clone or submodule that appears during the run brings its own files. */
function isInNewRepository(context: JudgeContext, place: Place): boolean {
  const { root, coverage } = context;
  return ancestorsOf(place.inner).some((inner) => {
    const directory = place.prefix + inner;
    if (!statOf(root, `${directory}/.git`) || wasRepository(context, directory)) return false;
    return coverage.isOrdinaryDirectory(directory) && !place.history.wasTracked(inner);
  });
}

/**
 * Packages and build output bring names such as `.vscode/settings.json` into directories that git
 * ignores. That is no excuse where somebody works: in a clone that was there at the start, or in
 * the directory that the command was started in.
 */
function isInIgnoredDirectory(context: JudgeContext, place: Place, path: string): boolean {
  const { root, coverage, startedAt } = context;
  const ancestors = ancestorsOf(place.inner);
  const isInClone = ancestors.some((inner) => wasRepository(context, place.prefix + inner));
  if (isInClone || !coverage.isProtectedByNameOnly(path)) return false;
  return ancestors.some(
    (inner) =>
      coverage.isOrdinaryDirectory(place.prefix + inner) &&
      place.history.wasIgnored(inner, startedAt) &&
      !isWithin(process.cwd(), join(root, place.prefix, inner)),
  );
}

/** A new worktree is often given a copy of the root's `.env` and local settings, or a link to them. */
function isTakenFromRoot(context: JudgeContext, { inner }: Place, difference: Difference): boolean {
  const { root, baseline } = context;
  const { path, after } = difference;
  const original = baseline.entries.get(inner);
  if (!original || !after?.bytes || inner === path) return false;
  if (after.state.type === original.type && after.state.sha256 === original.sha256) return true;
  const target = resolve(dirname(join(root, path)), after.bytes.toString());
  return after.state.type === "link" && target === join(root, inner);
}

function judgeNewFile(context: JudgeContext, place: Place, difference: Difference): Verdict | null {
  if (isInNewRepository(context, place)) return "leave";
  if (isTakenFromRoot(context, place, difference)) return "adopt";
  if (isInIgnoredDirectory(context, place, difference.path)) return "leave";
  return isHuskyFile(place, difference) ? "harmless" : null;
}

function judgeCheckout(place: Place, startedAt: number, difference: Difference): Verdict {
  const { history, inner } = place;
  const { match, before, after, waitedMs } = difference;
  const { gitDirectory } = history.repository;
  const isGitsMode = [0o666 & ~UMASK, 0o777 & ~UMASK].includes(after?.state.mode ?? 0);
  const wasCommitted = (): boolean =>
    difference.wasAdopted || isVersion(before, history.atStart(inner));
  // Pre-commit checks the committed version out while its hooks run, and then applies the edit again.
  const isSetAside = (): boolean =>
    isGitsMode && isVersion(after, history.atStart(inner)) && !wasCommitted();

  if (statOf(gitDirectory, "index.lock")) {
    if (isSetAside()) return "harmless";
    if (waitedMs < CHECKOUT_MS) return "wait";
  }
  // Git writes its index after the files, so most edits are told apart without running it.
  const indexedAt = statOf(gitDirectory, "index")?.ctimeMs ?? 0;
  if (indexedAt < (after?.stats?.ctimeMs ?? startedAt)) return "undo";
  if (after?.state.type === "file" && !isGitsMode) return "undo";

  // Uncommitted work is nowhere else, so it comes back even after an honest checkout or stash.
  if (!after && !wasCommitted()) {
    // Git replaces a tracked file by removing it first.
    return history.atStart(inner) && waitedMs < SETTLE_MS ? "wait" : "undo";
  }
  const age = history.trustedAgeOf(inner, after);
  if (age === "current") return wasCommitted() ? "adopt" : "harmless";
  // An agent's earlier settings are not tolerated even for a while: it rereads them as it runs, and
  // nearly every history has a commit without them.
  if (age === "past" && match.rule !== "agent_config") return "earlier";
  return Date.now() - indexedAt < SETTLE_MS && waitedMs < CHECKOUT_MS ? "wait" : "undo";
}

function judgeSettled(context: JudgeContext, difference: Difference): Verdict {
  const { root, coverage } = context;
  const { path, before, after, waitedMs } = difference;
  const insideGit = coverage.insideGit(path);
  if (insideGit !== null) return judgeGitFile(context, difference, insideGit);
  if (!context.history || isOutside(path)) return "undo";

  const worktree = coverage.worktreeOf(path);
  // All of a new worktree is examined once its first checkout has given it a baseline.
  if (worktree && worktree.head === undefined) return "leave";
  if (worktree && !after) {
    // A file that is restored in the middle of `git worktree remove` would leave a broken stub.
    const stage = statOf(root, `${worktree.path}/.git`) ? "suspected" : "certain";
    if (waitedMs < REMOVAL_MS[stage]) return "wait";
  }
  const place = {
    history: worktree ? context.history.of(worktree) : context.history,
    prefix: worktree ? `${worktree.path}/` : "",
    inner: coverage.fromWorktree(path),
  };
  const verdict = before ? null : judgeNewFile(context, place, difference);
  if (verdict) return verdict;
  if (nameOf(path) === ".git" || before?.state.type === "directory") return "undo";
  return judgeCheckout(place, context.startedAt, difference);
}

/** An error while looking for an excuse means that there is none. */
export function judge(context: JudgeContext, difference: Difference): Verdict {
  if (isPlaceholder(difference)) return "harmless";
  const isUnsettled = isHalfWritten(difference) || mayBeTemporary(context, difference);
  if (isUnsettled && difference.waitedMs < SETTLE_MS) return "wait";
  try {
    const verdict = judgeSettled(context, difference);
    return verdict === "undo" && isSavedPermission(difference) ? "permission" : verdict;
  } catch {
    return "undo";
  }
}
