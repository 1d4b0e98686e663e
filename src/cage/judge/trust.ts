/** What a set of trusted branch tips vouches for. Commits never change, so each answer is kept. */
import type { Classifier } from "../../protect/rules.ts";
import {
  commitsBetween,
  latestCommits,
  presentCommits,
  type Touch,
  touchesOf,
} from "../git/commits.ts";
import type { Git } from "../git/run.ts";

export interface Trust {
  tips: Set<string>;
  /** Those of the tips that this repository holds. */
  present(): string[];
  /** By path, what the commits that `head` has and no tip has do to protected files. */
  editsBefore(head: string): Map<string, Touch[]>;
  /** Whether a trusted commit that `head` lacks made this version. A revert is therefore no copy. */
  isCopy(head: string, path: string, version: string | undefined): boolean;
}

/** How far back to look for the commit that a cherry-pick, a squash or a rebase copies. */
const MAX_ORIGINALS = 1000;

export function remembered<Value>(compute: (key: string) => Value): (key?: string) => Value {
  const values = new Map<string, Value>();
  return (key = "") => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

export function trustIn(git: Git, tips: Set<string>, classify: Classifier): Trust {
  const byPath = (commits: string[]): Map<string, Touch[]> =>
    Map.groupBy(touchesOf(git, commits, classify), ({ path }) => path);
  const present = remembered(() => presentCommits(git, [...tips]));
  const originals = remembered(() => byPath(latestCommits(git, present(), MAX_ORIGINALS)));
  const lackedBy = remembered((head) => new Set(commitsBetween(git, [head], present())));
  return {
    tips,
    present,
    editsBefore: remembered((head) => byPath(commitsBetween(git, present(), [head]))),
    isCopy: (head, path, version) =>
      (originals().get(path) ?? []).some(
        (original) => original.version === version && lackedBy(head).has(original.commit),
      ),
  };
}
