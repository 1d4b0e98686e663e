/** Which protected paths a range of commits touches. */
import type { Classifier, Match } from "../../protect/rules.ts";
import { type Git, gitFields, gitLines } from "./run.ts";

export interface Touch extends Match {
  commit: string;
  path: string;
  /** What the commit leaves at the path, as `mode id`; undefined if it deletes it. */
  version: string | undefined;
}

/** The commit that each name stands for, or undefined where this repository has none. */
export function resolveCommits(git: Git, names: string[]): (string | undefined)[] {
  if (names.length === 0) return [];
  const input = names.map((name) => `${name.replaceAll("\n", " ")}^{commit}\n`).join("");
  const lines = gitLines(git, ["cat-file", "--batch-check=%(objectname)"], { input });
  return lines.map((line) => (/^[0-9a-f]+$/.test(line) ? line : undefined));
}

export function presentCommits(git: Git, names: string[]): string[] {
  return [...new Set(resolveCommits(git, names))].filter((id) => id !== undefined);
}

/** The commits that `heads` reach and `bases` do not, oldest first. */
export function commitsBetween(git: Git, bases: string[], heads: string[]): string[] {
  if (heads.length === 0) return [];
  const input = `${[...heads, ...bases.map((base) => `^${base}`)].join("\n")}\n`;
  return gitLines(git, ["rev-list", "--reverse", "--stdin"], { input });
}

/** Each line of input is a commit, or a commit and what to take for its parent. */
function diffs(git: Git, lines: string[], classify: Classifier): Touch[] {
  if (lines.length === 0) return [];
  const flags = ["-r", "-c", "--raw", "--root", "--no-renames", "--ignore-submodules=none"];
  const fields = gitFields(git, ["diff-tree", "--stdin", "-z", "--no-abbrev", ...flags], {
    input: `${lines.join("\n")}\n`,
  }).values();
  const touches: Touch[] = [];
  let commit = "";
  for (const field of fields) {
    if (!field.startsWith(":")) {
      commit = field;
      continue;
    }
    const path = fields.next().value ?? "";
    const match = classify(path);
    if (!match) continue;
    // A mode for each parent and for the result, then as many ids, then a status.
    const words = field.split(" ");
    const mode = words[(words.length - 1) / 2 - 1];
    const version = mode === "000000" ? undefined : `${mode} ${words.at(-2)}`;
    touches.push({ ...match, commit, path, version });
  }
  return touches;
}

/**
 * Every commit counts, and both names of a rename. A merge counts for the paths in which it
 * differs from all of its parents.
 */
export function touchesOf(git: Git, commits: string[], classify: Classifier): Touch[] {
  return diffs(git, commits, classify);
}

/**
 * Protected paths that differ between two commits though no commit in between touches them: a
 * rewind, or a merge that takes an older parent's side, brings back an old version that way.
 */
export function rollbacksBetween(
  git: Git,
  from: string,
  to: string,
  classify: Classifier,
): Touch[] {
  const net = diffs(git, [`${to} ${from}`], classify);
  if (net.length === 0) return [];
  const gained = touchesOf(git, commitsBetween(git, [from], [to]), classify);
  const touched = new Set(gained.map(({ path }) => path));
  return net.filter(({ path }) => !touched.has(path));
}

/** The protected files of a commit, each as `mode id`. */
export function versionsIn(git: Git, commit: string, classify: Classifier): Map<string, string> {
  const versions = new Map<string, string>();
  for (const field of gitFields(git, ["ls-tree", "-r", "-z", "--full-tree", commit])) {
    const path = field.slice(field.indexOf("\t") + 1);
    if (!classify(path)) continue;
    const [mode, , id] = field.split(/[ \t]/, 3);
    versions.set(path, `${mode} ${id}`);
  }
  return versions;
}
