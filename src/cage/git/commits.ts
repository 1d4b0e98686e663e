/** Which protected paths a range of commits touches. */
import type { Classifier, Match } from "../../protect/rules.ts";
import { type Git, gitFields, gitLines, tryGit } from "./run.ts";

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

/** False also where this repository lacks the commits to tell. */
export function isAncestor(git: Git, ancestor: string, head: string): boolean {
  return tryGit(git, ["merge-base", "--is-ancestor", ancestor, head]).success;
}

/** The commits that `heads` reach and `bases` do not, oldest first. */
export function commitsBetween(git: Git, bases: string[], heads: string[]): string[] {
  if (heads.length === 0) return [];
  const input = `${[...heads, ...bases.map((base) => `^${base}`)].join("\n")}\n`;
  return gitLines(git, ["rev-list", "--reverse", "--stdin"], { input });
}

/** The newest commit that both `head` and one of `bases` reach, if they share any. */
export function sharedAncestor(git: Git, bases: string[], head: string): string | undefined {
  const input = `${[head, ...bases.map((base) => `^${base}`)].join("\n")}\n`;
  const lines = gitLines(git, ["rev-list", "--boundary", "--stdin"], { input });
  return lines.length === 0 ? head : lines.find((line) => line.startsWith("-"))?.slice(1);
}

/** The newest of the commits that `heads` reach. */
export function latestCommits(git: Git, heads: string[], count: number): string[] {
  if (heads.length === 0) return [];
  const input = `${heads.join("\n")}\n`;
  return gitLines(git, ["rev-list", `--max-count=${count}`, "--stdin"], { input });
}

/** One side of a change. A mode of `000000` means that there is no file. */
interface Side {
  mode: string;
  id: string;
}

/**
 * The paths that each commit changes, with both names of a rename. A merge counts for the paths in
 * which it differs from all of its parents. Each line is a commit, and may add what to take for its
 * parent. `sides` has one item for each parent, and then one for the result.
 */
export function* changedPaths(
  git: Git,
  lines: string[],
): Generator<{ commit: string; path: string; sides: Side[] }> {
  if (lines.length === 0) return;
  const flags = ["-r", "-c", "--raw", "--root", "--no-renames", "--ignore-submodules=none"];
  const fields = gitFields(git, ["diff-tree", "--stdin", "-z", "--no-abbrev", ...flags], {
    input: `${lines.join("\n")}\n`,
  }).values();
  let commit = "";
  for (const field of fields) {
    if (!field.startsWith(":")) {
      commit = field;
      continue;
    }
    const path = fields.next().value ?? "";
    // The field holds a mode for each side, then as many ids, then a status.
    const words = field.replace(/^:+/, "").split(" ");
    const count = (words.length - 1) / 2;
    const sides = words.slice(0, count).map((mode, at) => ({ mode, id: words[count + at] ?? "" }));
    yield { commit, path, sides };
  }
}

/** The protected paths among those changes. */
export function touchesOf(git: Git, lines: string[], classify: Classifier): Touch[] {
  const touches: Touch[] = [];
  for (const { commit, path, sides } of changedPaths(git, lines)) {
    const match = classify(path);
    if (!match) continue;
    const { mode, id } = sides.at(-1) as Side;
    touches.push({
      ...match,
      commit,
      path,
      version: mode === "000000" ? undefined : `${mode} ${id}`,
    });
  }
  return touches;
}

/**
 * Protected paths that end at a version which no commit in between made: a rewind, or a merge that
 * takes an older parent's side, brings back an old version that way.
 */
export function rollbacksBetween(
  git: Git,
  from: string,
  to: string,
  classify: Classifier,
): Touch[] {
  const net = touchesOf(git, [`${to} ${from}`], classify);
  if (net.length === 0) return [];
  const gained = touchesOf(git, commitsBetween(git, [from], [to]), classify);
  const made = new Set(gained.map(({ path, version }) => `${version} ${path}`));
  return net.filter(({ path, version }) => !made.has(`${version} ${path}`));
}

/** From lines that start with a mode, hold an object's id, and end in a tab and a path. */
function versionsListed(git: Git, args: string[], classify: Classifier): Map<string, string> {
  const versions = new Map<string, string>();
  for (const field of gitFields(git, args)) {
    const path = field.slice(field.indexOf("\t") + 1);
    if (classify(path)) versions.set(path, `${field.slice(0, 6)} ${/[\da-f]{40,}/.exec(field)}`);
  }
  return versions;
}

/** The protected files of a commit, each as `mode id`. */
export function versionsIn(git: Git, commit: string, classify: Classifier): Map<string, string> {
  return versionsListed(git, ["ls-tree", "-r", "-z", "--full-tree", commit], classify);
}

/** The same for the index. */
export function stagedVersions(git: Git, classify: Classifier): Map<string, string> {
  return versionsListed(git, ["ls-files", "-z", "--stage"], classify);
}
