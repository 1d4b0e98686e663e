/** Tells the enforcer where to look: at once on file events, and everywhere in turn as a backstop. */
import { type FSWatcher, watch } from "node:fs";
import type { GuardedTree } from "../baseline/tree.ts";
import { errorCode, isMissing } from "../disk/directory.ts";
import { statOf } from "../disk/file-state.ts";
import { childOf, onDisk, parentOf } from "../disk/names.ts";
import { SHARE_OF_LIMIT, watchBudget } from "./budget.ts";
import type { Enforcer } from "./enforcer.ts";

/** Watches set in one turn of the event loop. */
const ARMING_STEP = 256;
/** Files, and directories, that one scan checks. It bounds the cost of an idle cage. */
const SCAN_STEP = { watched: 200, unwatched: 10_000 };
/** Most watches are set after this delay, so the command starts sooner. Each directory is listed again as its watch is set. */
const ARMING_DELAY_MS = 50;
const RETRY_MS = 10;

/** Hands out the items of a changing collection, a few at a time, round and round. */
function rotation(all: () => Iterable<string>): (count: number) => string[] {
  let rest: string[] = [];
  return (count) => {
    if (rest.length === 0) rest = [...all()];
    return rest.splice(-count);
  };
}

export class Monitor {
  /** False once a directory could not be watched, and depends on the scan alone. */
  isComplete = true;
  readonly #tree: GuardedTree;
  readonly #enforcer: Enforcer;
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #paths = new Set<string>();
  readonly #directories = new Set<string>();
  readonly #scan: Timer;
  #budget = watchBudget();
  #retry: Timer | undefined;
  #isDue = false;
  #isStopped = false;

  constructor(tree: GuardedTree, enforcer: Enforcer, intervalMs: number) {
    this.#tree = tree;
    this.#enforcer = enforcer;
    const { scanner } = tree;
    scanner.beforeListing = (directory) => this.#watch(directory);
    // Directories that hold protected files are watched before the command starts, the rest after.
    this.#arm([...new Set(["", ...enforcer.paths.slice(0, ARMING_STEP).map(parentOf)])]);
    setTimeout(() => this.#arm([...scanner.directories.keys()]), ARMING_DELAY_MS).unref();

    const nextPaths = rotation(() => enforcer.paths);
    const nextDirectories = rotation(
      () => new Set([...tree.coverage.tops, ...scanner.directories.keys()]),
    );
    this.#scan = setInterval(() => {
      const step = this.isComplete ? SCAN_STEP.watched : SCAN_STEP.unwatched;
      for (const directory of nextDirectories(step)) scanner.refresh(directory);
      for (const path of nextPaths(step)) this.#paths.add(path);
      enforcer.noteOtherWorktrees();
      this.#flush();
    }, intervalMs);
  }

  /** The watches are left to close with the process, which is much quicker for thousands. */
  stop(): void {
    this.#isStopped = true;
    this.#tree.scanner.beforeListing = () => {};
    clearInterval(this.#scan);
    clearTimeout(this.#retry);
  }

  #arm(directories: string[]): void {
    if (this.#isStopped) return;
    for (const directory of directories.splice(0, ARMING_STEP)) {
      if (!this.#watchers.has(directory)) this.#watch(directory);
      if (this.#tree.scanner.directories.has(directory)) this.#tree.scanner.refresh(directory);
    }
    if (directories.length > 0) setTimeout(() => this.#arm(directories), 1);
    else for (const path of this.#enforcer.paths) this.#paths.add(path);
    this.#schedule();
  }

  /** A watch dies with its directory, so each listing sets a new one. */
  #watch(directory: string): void {
    this.#unwatch(directory);
    if (this.#watchers.size >= this.#budget) {
      this.isComplete = false;
      return;
    }
    try {
      const watcher = watch(onDisk(this.#tree.root, directory), { persistent: false }, (_, name) =>
        this.#hear(directory, name),
      );
      this.#watchers.set(
        directory,
        watcher.on("error", () => this.#hear(directory, null)),
      );
    } catch (error) {
      if (!isMissing(error)) this.isComplete = false;
      if (errorCode(error) === "ENOSPC") this.#giveBackWatches();
    }
  }

  /** Other programs hold the rest of the user's watches, so the command would be left with none. */
  #giveBackWatches(): void {
    this.#budget = Math.floor(this.#watchers.size * SHARE_OF_LIMIT);
    const important = new Set(this.#enforcer.paths.map(parentOf));
    const ranked = [...this.#watchers.keys()].sort(
      (one, other) => Number(important.has(other)) - Number(important.has(one)),
    );
    for (const directory of ranked.slice(this.#budget)) this.#unwatch(directory);
  }

  #unwatch(directory: string): void {
    this.#watchers.get(directory)?.close();
    this.#watchers.delete(directory);
  }

  #hear(directory: string, name: string | null): void {
    if (this.#isStopped) return;
    const { root, coverage, scanner } = this.#tree;
    const path = childOf(directory, name ?? "");
    if (name === null) {
      // The kernel's queue overflowed.
      for (const known of scanner.directories.keys()) this.#directories.add(known);
      for (const known of this.#enforcer.paths) this.#paths.add(known);
    } else if (name.includes("\ufffd")) {
      this.#directories.add(directory);
    } else if (scanner.directories.has(path)) {
      this.#replaced(path);
    } else if (statOf(root, path)?.isDirectory() && coverage.enters(path)) {
      this.#directories.add(path);
    }
    // A new worktree shows itself by its `.git` file, and the end of its checkout by its index.
    const marksWorktree = name === ".git" || /\/worktrees\/[^/]+\/index$/.test(path);
    if (marksWorktree || coverage.match(path)) this.#paths.add(path);
    if (this.#paths.size + this.#directories.size > 0) this.#schedule();
  }

  /** A directory that is moved or removed takes its files along, with no event for each. */
  #replaced(top: string): void {
    if (this.#directories.has(top)) return;
    const below = `${top}/`;
    for (const path of this.#enforcer.paths) if (path.startsWith(below)) this.#paths.add(path);
    this.#directories.add(top);
    for (const directory of this.#watchers.keys()) {
      if (directory.startsWith(below)) this.#directories.add(directory);
    }
  }

  #schedule(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => this.#flush());
  }

  #flush(): void {
    this.#isDue = false;
    if (this.#isStopped) return;
    const { scanner } = this.#tree;
    for (const directory of this.#directories) {
      scanner.refresh(directory);
      if (!scanner.directories.has(directory)) this.#unwatch(directory);
    }
    const paths = [...this.#paths, ...this.#enforcer.waiting.keys()];
    this.#directories.clear();
    this.#paths.clear();
    this.#enforcer.examine(paths);
    clearTimeout(this.#retry);
    if (this.#enforcer.waiting.size > 0) this.#retry = setTimeout(() => this.#flush(), RETRY_MS);
  }
}
