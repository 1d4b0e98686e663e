import { Buffer } from "node:buffer";
import { GitError } from "./errors.ts";
import { overLimit } from "./limits.ts";
import { parseTree, type TreeEntry } from "./objects.ts";
import type { Repository } from "./repository.ts";

const MAX_PATH_BYTES = 4096;
/** Paths are limited in depth because every glob is tried at each level of one. */
const MAX_DEPTH = 64;

/** `before` is the first parent's entry. Either is undefined where the file does not exist. */
export type Change = {
  path: string;
  before: TreeEntry | undefined;
  after: TreeEntry | undefined;
  /** The entries of a merge's other parents. */
  merged: (TreeEntry | undefined)[];
  /** The commit that had `before`, where a ref is compared with several. */
  base?: string;
};

/**
 * The files in which a commit differs from every one of `parents`, as `git diff-tree -r -c
 * --no-renames --root` lists them: a rename is two changes, and a merge counts only for what it
 * took from no parent. Call `loadTrees` first, or each missing tree costs a round trip.
 */
export async function changesOf(
  repository: Repository,
  commit: string,
  parents: string[],
): Promise<Change[]> {
  const { budget } = repository;
  const changes: Change[] = [];
  let openBytes = 0;

  async function entriesOf(id: string | undefined): Promise<Map<string, TreeEntry>> {
    if (id === undefined) return new Map();
    const tree = await repository.tree(id);
    openBytes += tree.data.length;
    if (openBytes > budget.limits.openTreeBytes) throw overLimit(budget.limits, "openTreeBytes");
    // Work is charged by the trees' size and not their number of entries, since names may be long.
    budget.spend("steps", 1 + Math.floor(tree.data.length / 32));
    await budget.yieldAfter(tree.data.length * 4);
    return parseTree(tree);
  }

  async function compare(prefix: string, own?: string, others: (string | undefined)[] = []) {
    const depth = prefix.split("/").length - 1;
    const openAbove = openBytes;
    const ours = await entriesOf(own);
    const theirs: Map<string, TreeEntry>[] = [];
    for (const id of others) theirs.push(await entriesOf(id));
    // A file that is gone differs from every parent only if the first had it too.
    for (const name of new Set([...ours.keys(), ...(theirs[0]?.keys() ?? [])])) {
      const after = ours.get(name);
      if (theirs.some((tree) => isSame(tree.get(name), after))) continue;
      const path = prefix + name;
      if (path.length > MAX_PATH_BYTES || depth > MAX_DEPTH) {
        const message = `A path is over ${MAX_PATH_BYTES} bytes long, or ${MAX_DEPTH} directories deep.`;
        throw new GitError("PUSH_TOO_LARGE", message);
      }
      // A change is kept in memory, so it costs more than a comparison.
      budget.spend("steps", 8 + theirs.length + Math.floor(path.length / 8));
      const before = theirs.map((tree) => tree.get(name));
      if (name.endsWith("/")) {
        const subtrees = before.map((entry) => entry?.id);
        await compare(path, after?.id, subtrees);
      } else {
        if (changes.length >= budget.limits.paths) throw overLimit(budget.limits, "paths");
        const text = Buffer.from(path, "latin1").toString();
        changes.push({ path: text, before: before[0], after, merged: before.slice(1) });
      }
    }
    openBytes = openAbove;
  }

  const trees = parents.map((id) => repository.commit(id).tree);
  await compare("", repository.commit(commit).tree, trees.length > 0 ? trees : [undefined]);
  return changes;
}

export function isSame(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}
