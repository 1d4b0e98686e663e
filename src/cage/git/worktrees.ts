/** Finds a repository's worktrees by reading git's own files, which starts no process. */
import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { realPathOf } from "../disk/directory.ts";
import { statOf } from "../disk/file-state.ts";
import { readStart } from "../disk/start.ts";
import type { Repository } from "./repository.ts";
import type { Git } from "./run.ts";

/** A worktree of the caged repository that lies inside the root, as `.claude/worktrees/NAME` does. */
export interface NestedWorktree {
  /** From the root. */
  path: string;
  gitDirectory: string;
  /** The commit that it started from. Absent until its first checkout has finished. */
  head?: string | null;
}

/** The git directory of the worktree at `path`, if that is a worktree of this repository. */
export function worktreeGitDirectory(repository: Repository, path: string): string | undefined {
  const top = join(repository.root, path);
  const pointer = /^gitdir: (.+)/.exec(readStart(join(top, ".git")) ?? "")?.[1];
  const target = pointer && realPathOf(resolve(top, pointer));
  const isOurs = target && dirname(target) === join(repository.commonDirectory, "worktrees");
  return isOurs ? target : undefined;
}

/** The root's git, pinned to one of the nested worktrees instead. */
export function gitIn(git: Git, root: string, { path, gitDirectory }: NestedWorktree): Git {
  const cwd = join(root, path);
  return { ...git, cwd, env: { ...git.env, GIT_DIR: gitDirectory, GIT_WORK_TREE: cwd } };
}

/** The top directory of every worktree that exists, the main one included, by its git directory. */
export function allWorktrees({ commonDirectory }: Repository): Map<string, string> {
  const tops = new Map<string, string>();
  if (basename(commonDirectory) === ".git") tops.set(commonDirectory, dirname(commonDirectory));
  if (!statOf(commonDirectory, "worktrees")?.isDirectory()) return tops;
  for (const name of readdirSync(join(commonDirectory, "worktrees"))) {
    const gitDirectory = join(commonDirectory, "worktrees", name);
    const marker = readStart(join(gitDirectory, "gitdir"))?.trimEnd();
    const top = marker && realPathOf(dirname(resolve(gitDirectory, marker)));
    if (top) tops.set(gitDirectory, top);
  }
  return tops;
}
