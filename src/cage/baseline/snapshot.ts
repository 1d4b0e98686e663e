/** Reads the protected set before the command starts, or refuses if it could not restore it. */
import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { bestEffort } from "../best-effort.ts";
import {
  type FileState,
  MEBIBYTE,
  type Reading,
  readFileState,
  stampOf,
  statOf,
} from "../disk/file-state.ts";
import { isOutside, nameOf, onDisk, parentOf } from "../disk/names.ts";
import { presentCommits } from "../git/commits.ts";
import type { Git } from "../git/run.ts";
import { blobId, ignoredAmong, objectFormat, storeBlobs, trackedPaths } from "../git/scope.ts";
import { gitIn, worktreeGitDirectory } from "../git/worktrees.ts";
import { revertsByRule } from "./coverage.ts";
import type { GuardedTree } from "./tree.ts";

const MAX_FILES = 5000;
export const MAX_BYTES = 64 * MEBIBYTE;
export const DEFAULT_MAX_FILE_BYTES = 5 * MEBIBYTE;

export interface Baseline {
  entries: Map<string, FileState>;
  /** Contents by their SHA-256. */
  contents: Map<string, Buffer>;
  /** Files outside the scope that git ignored at the start. They stay untouched. */
  ignored: Set<string>;
  /** Paths whose state a checkout has replaced or removed since. */
  adopted: Set<string>;
  /** The stamp of each file when it was last found as it should be. */
  stamps: Map<string, string | null>;
}

/** The largest file to keep a copy of. A run that only reports passes null, and keeps no copies. */
type FileCap = number | null;

function followLinks({ root, coverage, scanner, noticed }: GuardedTree): void {
  for (const link of noticed) {
    if (!revertsByRule(coverage.match(link)) || !statOf(root, link)?.isSymbolicLink()) continue;
    let target: string;
    try {
      target = relative(root, realpathSync(onDisk(root, link)));
    } catch {
      continue;
    }
    if (target === "" || isOutside(target)) continue;
    coverage.layout.aliases.push([target, link]);
    noticed.add(target);
    scanner.revisit(target);
  }
}

function checkCaps({ root, coverage }: GuardedTree, paths: string[], fileCap: FileCap): void {
  const files = paths.flatMap((path) => {
    const stats = statOf(root, path);
    if (!stats || stats.isDirectory()) return [];
    return { path, size: stats.size, isKept: coverage.match(path)?.mode === "revert" };
  });
  const total = (some: typeof files): number => some.reduce((sum, { size }) => sum + size, 0);
  const kept = fileCap === null ? [] : files.filter(({ isKept }) => isKept);
  const large = kept.filter(({ size }) => size > (fileCap ?? 0));
  const narrow = "Narrow the globs in .cage.yaml";
  if (large.length > 0) {
    const list = large
      .slice(0, 20)
      .map(({ path, size }) => `${JSON.stringify(path)} (${size} bytes)`);
    throw new GatehouseError(
      "CAGE_FILE_TOO_LARGE",
      `Too large to restore: ${list.join(", ")}. Raise --max-file-bytes from ${fileCap}, or pass --allow-override PATH.`,
    );
  }
  if (total(kept) > MAX_BYTES) {
    throw new GatehouseError(
      "CAGE_SNAPSHOT_BUDGET_EXCEEDED",
      `The files to restore hold ${total(kept)} bytes, over the cap of ${MAX_BYTES}. ${narrow}.`,
    );
  }
  if (files.length > MAX_FILES || total(files) > MAX_BYTES) {
    throw new GatehouseError(
      "CAGE_LIMITS_EXCEEDED",
      `The rules cover ${files.length} files and ${total(files)} bytes; the caps are ${MAX_FILES} and ${MAX_BYTES}. ${narrow}.`,
    );
  }
}

/** Returns what it recorded. Content is kept only where it may have to be restored. */
function record(
  { root, coverage }: GuardedTree,
  baseline: Baseline,
  path: string,
  keeps: boolean,
): Reading | null {
  const reading = readFileState(root, path, Number.POSITIVE_INFINITY);
  if (!reading) return null;
  const { state, bytes, stats } = reading;
  const match = coverage.match(path);
  const isScoped = match?.rule === "out_of_scope";
  const isKept = keeps && match?.mode === "revert";
  if (isScoped && state.type === "directory") return null;
  if (!stats && isKept) {
    throw new GatehouseError(
      "CAGE_FILE_UNREADABLE",
      `Cannot read ${JSON.stringify(path)}, so could not restore it. Fix its permissions, or pass --allow-override PATH.`,
    );
  }
  baseline.entries.set(path, state);
  baseline.stamps.set(path, stampOf(stats));
  const isInGit = isScoped && state.type === "file";
  if (isKept && !isInGit && state.sha256 && bytes) baseline.contents.set(state.sha256, bytes);
  return reading;
}

/** Each nested worktree answers for its own files, since the root may ignore all of it. */
function ignoredInTree({ root, coverage, git }: GuardedTree, paths: string[]): Set<string> {
  if (!git) return new Set();
  const groups = Map.groupBy(paths, (path) => coverage.worktreeOf(path));
  return new Set(
    [...groups].flatMap(([worktree, group]) => {
      if (!worktree) return [...ignoredAmong(git, group)];
      const inner = group.map((path) => coverage.fromWorktree(path));
      const ignored = ignoredAmong(gitIn(git, root, worktree), inner);
      return [...ignored].map((path) => `${worktree.path}/${path}`);
    }),
  );
}

function recordScope(
  tree: GuardedTree,
  git: Git,
  baseline: Baseline,
  seen: string[],
  keeps: boolean,
): void {
  const tracked = new Set(trackedPaths(git));
  const untracked = seen.filter((path) => !tracked.has(path));
  baseline.ignored = ignoredInTree(tree, untracked);
  const format = objectFormat(git);
  const pathsByBlob = new Map<string, string>();
  for (const path of [...tracked, ...untracked]) {
    if (baseline.ignored.has(path) || tree.coverage.match(path)?.rule !== "out_of_scope") continue;
    const reading = record(tree, baseline, path, keeps);
    if (reading?.state.type !== "file" || !reading.bytes) continue;
    reading.state.blob = blobId(reading.bytes, format);
    pathsByBlob.set(reading.state.blob, path);
  }
  if (keeps) storeBlobs(git, pathsByBlob);
}

/** If a directory is a worktree of this repository, has the rules apply again inside it. */
function adoptWorktree(tree: GuardedTree, path: string): void {
  const { root, coverage, scanner, repository, git } = tree;
  const gitDirectory = repository && worktreeGitDirectory(repository, path);
  if (!git || !gitDirectory || !coverage.isOrdinaryDirectory(path)) return;
  const worktree = { path, gitDirectory };
  let head: string | null = null;
  // A damaged worktree is still guarded, only without the help of its history.
  bestEffort(() => (head = presentCommits(gitIn(git, root, worktree), ["HEAD"])[0] ?? null));
  coverage.layout.worktrees.push({ ...worktree, head });
  scanner.revisit(path);
}

/** Submodules and nested repositories that exist at the start are guarded like the root's. */
function adoptRepositories(tree: GuardedTree, nested: string[]): void {
  const { root, coverage, scanner } = tree;
  for (const path of nested) {
    adoptWorktree(tree, parentOf(path));
    const isDirectory = statOf(root, path)?.isDirectory();
    coverage.layout[isDirectory ? "gitDirectories" : "controls"].push(path);
    scanner.refresh(path);
  }
}

export function takeSnapshot(tree: GuardedTree, isScoped: boolean, fileCap: FileCap): Baseline {
  const { coverage, scanner, noticed, git } = tree;
  for (const top of coverage.tops) {
    noticed.add(top);
    if (!scanner.directories.has(top)) scanner.refresh(top);
  }
  noticed.delete("");
  adoptRepositories(
    tree,
    [...noticed].filter((path) => path !== ".git" && nameOf(path) === ".git" && !isOutside(path)),
  );
  followLinks(tree);

  const { scoped = [], named = [] } = Object.groupBy(noticed, (path) => {
    const rule = coverage.match(path)?.rule;
    return rule === "out_of_scope" ? "scoped" : rule ? "named" : "free";
  });
  noticed.clear();
  checkCaps(tree, named, fileCap);

  const baseline: Baseline = {
    entries: new Map(),
    contents: new Map(),
    ignored: new Set(),
    adopted: new Set(),
    stamps: new Map(),
  };
  for (const path of named) record(tree, baseline, path, fileCap !== null);
  if (git && isScoped) recordScope(tree, git, baseline, scoped, fileCap !== null);
  return baseline;
}

/** Picks, from new paths outside the scope, the files that git would track. */
export function trackableAmong(
  tree: GuardedTree,
  baseline: Baseline,
  paths: string[],
  isFinal: boolean,
): string[] {
  let files = paths.filter((path) => !baseline.ignored.has(path));
  try {
    files = files.filter(
      (path) => (readFileState(tree.root, path, 0)?.state.type ?? "directory") !== "directory",
    );
    const ignored = ignoredInTree(tree, files);
    return files.filter((path) => !ignored.has(path));
  } catch {
    return isFinal ? files : [];
  }
}
