import { GitError } from "./errors.ts";
import type { Budget } from "./limits.ts";
import { type Commit, type GitObject, parseCommit, parseTag } from "./objects.ts";
import { readPack } from "./pack.ts";
import type { Push } from "./push.ts";
import { type Fetch, type UploadPack, Upstream } from "./upstream.ts";

/** The repository as it would be after a push: the pack's objects, and upstream's on demand. */
export class Repository {
  readonly budget: Budget;
  readonly upstream: Upstream;
  pushed = new Map<string, GitObject>();
  readonly #fetched = new Map<string, GitObject>();
  readonly #commits = new Map<string, Commit>();
  readonly #withTrees = new Set<string>();

  private constructor(upstream: Upstream, budget: Budget) {
    this.upstream = upstream;
    this.budget = budget;
  }

  static async open(push: Push, post: UploadPack, budget: Budget): Promise<Repository> {
    const repository = new Repository(new Upstream(post, push.format, budget), budget);
    if (push.pack.length > 0) {
      const findBases = (ids: string[]) => repository.#findBases(ids);
      repository.pushed = await readPack(push.pack, push.format, budget, findBases);
    }
    return repository;
  }

  find(id: string): GitObject | undefined {
    return this.pushed.get(id) ?? this.#fetched.get(id);
  }

  /** An object that is already here. */
  get(id: string): GitObject {
    const object = this.find(id);
    if (object) return object;
    throw new GitError("MISSING_OBJECT", `Upstream did not send the object ${id}.`);
  }

  commit(id: string): Commit {
    const commit = this.#commits.get(id) ?? parseCommit(this.get(id));
    this.#commits.set(id, commit);
    return commit;
  }

  /** The ids that upstream sent. */
  async fetch(request: Fetch): Promise<Set<string>> {
    if (request.want.length === 0) return new Set();
    const objects = await this.upstream.fetch(request);
    for (const [id, object] of objects) this.#fetched.set(id, object);
    return new Set(objects.keys());
  }

  /** Fetches, in one request, those that are not here yet. */
  async load(ids: string[], filter: Fetch["filter"]): Promise<void> {
    await this.fetch({ want: [...new Set(ids)].filter((id) => !this.find(id)), filter });
  }

  /** Fetches, in one request, those of these commits that upstream holds, with all their trees. */
  async loadTrees(commits: string[]): Promise<void> {
    const want = [...new Set(commits)].filter(
      (id) => !this.pushed.has(id) && !this.#withTrees.has(id),
    );
    await this.fetch({ want, filter: "blob:none" });
    for (const id of want) this.#withTrees.add(id);
  }

  /** The commit at the end of a chain of tags. */
  async peel(start: string): Promise<string> {
    for (let id = start; ; id = parseTag(this.get(id)).id) {
      this.budget.spend("steps");
      await this.load([id], "tree:0");
      const { type } = this.get(id);
      if (type === "commit") return id;
      if (type !== "tag") {
        throw new GitError("INVALID_OBJECT", `${start} names a ${type}, which has no history.`);
      }
    }
  }

  /** A later base may be a delta's result, which upstream lacks. Git writes the first one first. */
  async #findBases(ids: string[]): Promise<GitObject[]> {
    await this.load(ids, "tree:0").catch((error) => {
      if (error?.code !== "MISSING_OBJECT" || ids.length === 1) throw error;
      return this.load(ids.slice(0, 1), "tree:0");
    });
    return ids.flatMap((id) => this.find(id) ?? []);
  }
}
