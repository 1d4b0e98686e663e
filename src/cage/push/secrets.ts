/** The secrets that outgoing commits add, whether or not a later commit removes them. */
import { COMMIT_MESSAGE, type SecretFinding } from "../../protect/secret-findings.ts";
import { findingOf, type Sighting, scanFile } from "../../protect/secret-scan.ts";
import { MEBIBYTE } from "../disk/file-state.ts";
import { changedPaths } from "../git/commits.ts";
import { readObjects } from "../git/objects.ts";
import type { Git } from "../git/run.ts";

type File = { commit: string; path: string; id: string };

/** A larger file is not scanned. It is also the largest that the broker or GitHub takes. */
const MAX_BYTES = 100 * MEBIBYTE;
const NO_BLOB = /^(000000|160000)$/;

/** The versions that the commits write, and those that they replace. A mere move writes none. */
function filesOf(git: Git, commits: string[]): { written: File[]; replaced: File[] } {
  const [written, replaced]: [File[], File[]] = [[], []];
  for (const { commit, path, sides } of changedPaths(git, commits)) {
    for (const [at, { mode, id }] of sides.entries()) {
      if (NO_BLOB.test(mode)) continue;
      (at === sides.length - 1 ? written : replaced).push({ commit, path, id });
    }
  }
  const moved = new Set(replaced.map(({ commit, id }) => commit + id));
  return { written: written.filter(({ commit, id }) => !moved.has(commit + id)), replaced };
}

function sightingsIn(git: Git, files: File[]): (File & Sighting)[] {
  const byId = Map.groupBy(files, ({ id }) => id);
  const found: (File & Sighting)[] = [];
  for (const [id, data] of readObjects(git, [...byId.keys()], MAX_BYTES)) {
    for (const file of byId.get(id) ?? []) {
      const text = id === file.commit ? data.subarray(data.indexOf("\n\n") + 2) : data;
      for (const piece of scanFile(file.path, text)) {
        for (const sighting of piece) found.push({ ...file, ...sighting });
      }
    }
  }
  return found;
}

export function secretsAddedBy(git: Git, commits: string[]): SecretFinding[] {
  if (commits.length === 0) return [];
  const { written, replaced } = filesOf(git, commits);
  const messages = commits.map((commit) => ({ commit, path: COMMIT_MESSAGE, id: commit }));
  const found = sightingsIn(git, [...written, ...messages]);
  // A commit does not add what the files that it replaces already held.
  const suspects = new Set(found.map(({ commit }) => commit));
  const earlier = replaced.filter(({ commit }) => suspects.has(commit));
  const held = new Set(sightingsIn(git, earlier).map(({ commit, digest }) => commit + digest));
  return found
    .filter(({ commit, id, digest }) => id === commit || !held.has(commit + digest))
    .map((one) => findingOf(one.commit, one.path, one));
}
