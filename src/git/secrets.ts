/** The secrets that commits add, whether or not a later commit removes them. */
import type { Buffer } from "node:buffer";
import { COMMIT_MESSAGE, type SecretFinding } from "../protect/secret-findings.ts";
import { findingOf, type Sighting, scanFile } from "../protect/secret-scan.ts";
import type { Change } from "./changes.ts";
import { toUnknown } from "./errors.ts";
import { expectType, SUBMODULE, type TreeEntry } from "./objects.ts";
import type { Repository } from "./repository.ts";

/** With `unknown`, the scan stopped early for that reason, and there may be more. */
export type Secrets = { found: SecretFinding[]; unknown?: string };

type File = { path: string; id: string };

/** A sighting is kept in memory, so it costs more than a comparison. */
const STEPS_FOR_A_SIGHTING = 50;
/** Scanning is slower than hashing, by which `yieldAfter` measures work. */
const SLOWNESS = 8;

function filesOf(changes: Change[], side: (change: Change) => (TreeEntry | undefined)[]): File[] {
  return changes.flatMap((change) =>
    side(change).flatMap((entry) =>
      entry && entry.mode !== SUBMODULE ? { path: change.path, id: entry.id } : [],
    ),
  );
}

/** For one inspection, whose refs often share commits. */
export class SecretScanner {
  readonly #repository: Repository;
  readonly #scanned = new Map<string, Sighting[]>();

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  /** `commits` gives each commit's changes. */
  async addedBy(commits: Map<string, Change[]>): Promise<Secrets> {
    const found: SecretFinding[] = [];
    const fault = await this.#find(commits, found).catch(toUnknown);
    return { found, ...fault };
  }

  async #find(commits: Map<string, Change[]>, found: SecretFinding[]): Promise<undefined> {
    const versions = [...commits].map(([commit, changes]) => {
      const replaced = filesOf(changes, ({ before, merged }) => [before, ...merged]);
      const moved = new Set(replaced.map(({ id }) => id));
      const written = filesOf(changes, ({ after }) => [after]).filter(({ id }) => !moved.has(id));
      return { commit, replaced, written };
    });
    await this.#load(versions.flatMap(({ written }) => written));

    const suspects = [];
    for (const { commit, replaced, written } of versions) {
      const { data } = this.#repository.get(commit);
      const message = data.subarray(data.indexOf("\n\n") + 2);
      for (const sighting of await this.#scan({ path: COMMIT_MESSAGE, id: commit }, message)) {
        found.push(findingOf(commit, COMMIT_MESSAGE, sighting));
      }
      const holding: [File, Sighting[]][] = [];
      for (const file of written) {
        const sightings = await this.#scanBlob(file);
        if (sightings.length > 0) holding.push([file, sightings]);
      }
      if (holding.length > 0) suspects.push({ commit, replaced, holding });
    }

    // A commit does not add what the files that it replaces already held. One that cannot be
    // fetched excuses nothing.
    await this.#load(suspects.flatMap(({ replaced }) => replaced)).catch(toUnknown);
    for (const { commit, replaced, holding } of suspects) {
      const held = new Set<string>();
      for (const file of replaced.filter(({ id }) => this.#repository.find(id))) {
        for (const { digest } of await this.#scanBlob(file)) held.add(digest);
      }
      for (const [{ path }, sightings] of holding) {
        for (const one of sightings) {
          if (!held.has(one.digest)) found.push(findingOf(commit, path, one));
        }
      }
    }
  }

  #load(files: File[]): Promise<void> {
    const ids = files.map(({ id }) => id);
    return this.#repository.load(ids, "blob:none");
  }

  #scanBlob(file: File): Promise<Sighting[]> {
    const blob = this.#repository.get(file.id);
    expectType(blob, "blob");
    return this.#scan(file, blob.data);
  }

  async #scan({ path, id }: File, data: Buffer): Promise<Sighting[]> {
    const { budget } = this.#repository;
    const key = `${id} ${path}`;
    const known = this.#scanned.get(key);
    budget.spend("steps", STEPS_FOR_A_SIGHTING * (known?.length ?? 0));
    if (known) return known;
    budget.spend("scannedBytes", data.length);
    const sightings: Sighting[] = [];
    for (const piece of scanFile(path, data)) {
      budget.spend("steps", STEPS_FOR_A_SIGHTING * piece.length);
      sightings.push(...piece);
      await budget.yieldAfter(SLOWNESS * data.length);
    }
    this.#scanned.set(key, sightings);
    return sightings;
  }
}
