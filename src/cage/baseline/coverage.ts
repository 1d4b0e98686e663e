/** Which rule covers a path on disk: the repository's rules, and git's own files wherever they are. */
import { join, relative } from "node:path";
import { fold, isWithin, literalBase } from "../../protect/paths.ts";
import {
  type Classifier,
  classifier,
  type Match,
  matcherOf,
  type Rules,
} from "../../protect/rules.ts";
import { statOf } from "../disk/file-state.ts";
import { isOutside, nameOf, parentOf } from "../disk/names.ts";
import type { Repository } from "../git/repository.ts";
import type { NestedWorktree } from "../git/worktrees.ts";

/** Paths are relative to the root, and start with `..` where they lie outside it. */
export interface Layout {
  gitDirectories: string[];
  /** Other files and subtrees that steer git: pointer files, a hooks path, included settings. */
  controls: string[];
  /** Where a protected link leads inside the root, the target is protected in its name. */
  aliases: [target: string, link: string][];
  /** In each of these the rules apply again, as if it were the root. */
  worktrees: NestedWorktree[];
}

export const GIT_CONTROL: Match = {
  rule: "git_control",
  source: "builtin",
  mode: "revert",
  overridden: false,
};
const NOT_ENTERED = new Set(["node_modules", ".git", ".venv", "venv", "__pycache__"]);
/** Inside a git directory. Git never runs a `.sample`. */
const STEERS_GIT =
  /^(config|config\.worktree|commondir|info\/attributes|hooks(\/.*(?<!\.sample))?)$/s;
const LEADS_TO_CONTROLS = /^(|info|worktrees|hooks(\/.*)?|modules(\/.*)?)$/s;

/** Whether a rule reverts the path for what it is, and not merely for lying outside the scope. */
export function revertsByRule(match: Match | null): boolean {
  return match?.mode === "revert" && match.rule !== "out_of_scope";
}

export function layoutOf(root: string, repository: Repository | null): Layout {
  if (!repository) return { gitDirectories: [".git"], controls: [], aliases: [], worktrees: [] };
  const { commonDirectory, hooksDirectory, includes } = repository;
  const isOwn = hooksDirectory !== `${commonDirectory}/hooks` && hooksDirectory !== "/dev/null";
  const hooks = isOwn && !isWithin(root, hooksDirectory) ? [hooksDirectory] : [];
  return {
    gitDirectories: [relative(root, commonDirectory)],
    controls: [...hooks, ...includes].map((path) => relative(root, path)),
    aliases: [],
    worktrees: [],
  };
}

export class Coverage {
  readonly classify: Classifier;
  readonly layout: Layout;
  readonly #root: string;
  readonly rules: Rules;

  constructor(root: string, rules: Rules, layout: Layout) {
    this.classify = classifier(rules);
    this.layout = layout;
    this.#root = root;
    this.rules = rules;
  }

  /** Where walks start: the root, and places that a walk from the root would not reach. */
  get tops(): string[] {
    const { gitDirectories, controls, aliases, worktrees } = this.layout;
    const bases = this.rules.protect.map(({ pattern }) => literalBase(pattern));
    const named = bases.flatMap((base) => [base, ...worktrees.map(({ path }) => join(path, base))]);
    return ["", ...gitDirectories, ...controls, ...aliases.map(([target]) => target), ...named];
  }

  match(path: string): Match | null {
    const direct = this.#direct(path);
    if (revertsByRule(direct)) return direct;
    for (const [target, link] of this.layout.aliases) {
      const match = isWithin(path, target) && this.#direct(link + path.slice(target.length));
      if (match && match.mode === "revert") return match;
    }
    return direct;
  }

  /** The innermost nested worktree that holds a path. */
  worktreeOf(path: string): NestedWorktree | undefined {
    let found: NestedWorktree | undefined;
    for (const worktree of this.layout.worktrees) {
      const holds = path !== worktree.path && isWithin(path, worktree.path);
      if (holds && worktree.path.length > (found?.path.length ?? 0)) found = worktree;
    }
    return found;
  }

  /** A path as seen from the top of the worktree that holds it. */
  fromWorktree(path: string): string {
    const worktree = this.worktreeOf(path);
    return worktree ? path.slice(worktree.path.length + 1) : path;
  }

  /** Whether no rule protects a directory, a scope aside. */
  isOrdinaryDirectory(path: string): boolean {
    const rule = this.match(path)?.rule;
    return !rule || rule === "out_of_scope";
  }

  /** Whether a built-in name is the only reason, and git, a link or `.cage.yaml` gives no other. */
  isProtectedByNameOnly(path: string): boolean {
    const rule = this.match(path)?.rule;
    if (rule === "git_control" || rule === "out_of_scope") return false;
    if (this.layout.aliases.some(([target]) => isWithin(path, target))) return false;
    const spellings = [path, this.fromWorktree(path)];
    return !this.rules.protect.some((entry) => spellings.some(matcherOf(entry)));
  }

  enters(directory: string): boolean {
    const inner = this.insideGit(directory);
    if (inner !== null) return LEADS_TO_CONTROLS.test(inner);
    if (!NOT_ENTERED.has(nameOf(directory))) return true;
    // Inside a protected directory, such as an action with its packages, no name is skipped.
    const match = directory.endsWith(".git") ? null : this.match(`${parentOf(directory)}/*`);
    return revertsByRule(match) && match?.source === "builtin";
  }

  /** A path's place in the innermost git directory that holds it, or null. */
  insideGit(path: string): string | null {
    for (const top of this.layout.gitDirectories) {
      if (isWithin(path, top)) return this.#innermost(top, path.slice(top.length + 1));
    }
    return null;
  }

  /** A submodule's name may hold slashes, so its git directory is the one that holds a HEAD file. */
  #innermost(top: string, rest: string): string {
    const segments = rest.split("/");
    if (segments[0] !== "modules" && segments[0] !== "worktrees") return rest;
    for (let depth = 2; depth <= segments.length; depth++) {
      const inner = `${top}/${segments.slice(0, depth).join("/")}`;
      if (segments[0] === "worktrees" || statOf(this.#root, `${inner}/HEAD`)) {
        return this.#innermost(inner, segments.slice(depth).join("/"));
      }
    }
    return rest;
  }

  #inWorkTree(path: string): Match | null {
    const match = this.classify(path);
    const inner = this.fromWorktree(path);
    const isNamedInFull =
      match?.overridden || (match?.rule === "cage_protect" && match.mode === "revert");
    if (inner === path || isNamedInFull) return match;
    // A relative hooks path, such as `.githooks`, is read from the top of each worktree.
    if (this.layout.controls.some((control) => isWithin(inner, control))) return GIT_CONTROL;
    return this.classify(inner);
  }

  #direct(path: string): Match | null {
    for (const control of this.layout.controls) if (isWithin(path, control)) return GIT_CONTROL;
    const inner = this.insideGit(path);
    if (inner === null) return isOutside(path) ? null : this.#inWorkTree(path);
    const hidesFiles = inner === "info/exclude" && this.rules.scopes.length > 0;
    return inner === "" || hidesFiles || STEERS_GIT.test(fold(inner)) ? GIT_CONTROL : null;
  }
}
