/** Which versions of protected files the repository's history vouches for. */
import type { Classifier } from "../../protect/rules.ts";
import { type Entry, statOf } from "../disk/entry.ts";
import {
  commitsBetween,
  presentCommits,
  type Touch,
  touchesOf,
  versionsIn,
} from "../git/commits.ts";
import { remoteBranchTips } from "../git/remotes.ts";
import { type Repository, refsOf } from "../git/repository.ts";
import { type Git, gitLines, type Setting } from "../git/run.ts";
import { blobId } from "../git/scope.ts";

export interface Content {
  entry: Entry;
  bytes: Buffer | null;
}

function remembered<Value>(compute: (key: string) => Value): (key: string) => Value {
  const values = new Map<string, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

/** Whether content is what git would check out for `mode id`, with either line ending. */
export function isVersion(content: Content | null, version: string | undefined): boolean {
  if (!content || !version) return !content && !version;
  const { entry } = content;
  const [mode, id = ""] = version.split(" ");
  const fileMode = entry.mode & 0o100 ? "100755" : "100644";
  if (mode !== (entry.type === "link" ? "120000" : fileMode)) return false;
  if (entry.blob === id) return true;
  const hashes = (blob: Buffer): boolean =>
    blobId(blob, id.length === 40 ? "sha1" : "sha256") === id;
  const { bytes } = content;
  if (!bytes) return false;
  return (
    hashes(bytes) ||
    hashes(Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1"))
  );
}

export class History {
  readonly repository: Repository;
  readonly git: Git;
  readonly #settings: Setting[];
  readonly #classify: Classifier;
  /** Branch tips known at the start, and those since seen on a remote. */
  readonly #tips: Set<string>;
  #lastFetch: number | undefined;
  #heads: string[] | undefined;
  #presentTips: string[] | undefined;
  readonly #versions = remembered((commit) => versionsIn(this.git, commit, this.#classify));
  #edited = remembered((head) => this.#editedOnTheWayTo(head));

  constructor(repository: Repository, git: Git, settings: Setting[], classify: Classifier) {
    this.repository = repository;
    this.git = git;
    this.#settings = settings;
    this.#classify = classify;
    this.#tips = new Set(repository.tips);
    this.#lastFetch = this.#fetchedAt();
  }

  /** Call before each round of questions: HEAD may have moved. */
  forgetHead(): void {
    this.#heads = undefined;
    this.#presentTips = undefined;
  }

  atStart(path: string): string | undefined {
    const { head } = this.repository;
    return head ? this.#versions(head).get(path) : undefined;
  }

  /** Whether a directory held tracked files of this repository at the start. */
  readonly wasTracked = remembered((directory) => {
    const { head } = this.repository;
    if (!head) return false;
    const args = ["--literal-pathspecs", "ls-tree", "-d", head, "--", directory];
    return gitLines(this.git, args).some((line) => line.startsWith("040000"));
  });

  /**
   * Whether a checkout, pull or merge explains the content: HEAD, or the commit being merged, has
   * it; a trusted tip has it too; and no new commit on the way there touches the path.
   */
  explains(path: string, content: Content | null): boolean {
    this.#heads ??= presentCommits(this.git, ["HEAD", "MERGE_HEAD"]);
    const heads = this.#heads.filter((head) => isVersion(content, this.#versions(head).get(path)));
    const isTrusted = (head: string): boolean =>
      this.#tips.has(head) ||
      (!this.#edited(head).has(path) && this.#onTip(path, this.#versions(head).get(path)));
    return (
      heads.some(isTrusted) || (heads.length > 0 && this.#askRemotes() && heads.some(isTrusted))
    );
  }

  /** What the commits made during the run do to protected paths. Stashes are no commits. */
  newTouches(): (Touch & { isOnTip: boolean })[] {
    const known = new Set(this.repository.known);
    const moved = [...refsOf(this.git)]
      .filter(([name, id]) => !known.has(id) && /^(HEAD$|refs\/(heads|tags)\/)/.test(name))
      .map(([, id]) => id);
    if (moved.length === 0) return [];
    const find = (): Touch[] => {
      const bases = presentCommits(this.git, [...known, ...this.#tips]);
      const commits = commitsBetween(this.git, bases, presentCommits(this.git, moved));
      return touchesOf(this.git, commits, this.#classify).filter(({ mode }) => mode === "revert");
    };
    const touches = find();
    return (touches.length > 0 && this.#askRemotes() ? find() : touches).map((touch) => ({
      ...touch,
      isOnTip: touch.version !== undefined && this.#onTip(touch.path, touch.version),
    }));
  }

  #onTip(path: string, version: string | undefined): boolean {
    this.#presentTips ??= presentCommits(this.git, [...this.#tips]);
    return this.#presentTips.some((tip) => this.#versions(tip).get(path) === version);
  }

  #editedOnTheWayTo(head: string): Set<string> {
    const commits = commitsBetween(this.git, presentCommits(this.git, [...this.#tips]), [head]);
    // A rebase repeats the user's own commits, and arrives at a version that a tip already had.
    const edits = touchesOf(this.git, commits, this.#classify).filter(
      ({ path, version }) => version !== this.atStart(path),
    );
    return new Set(edits.map(({ path }) => path));
  }

  #fetchedAt(): number | undefined {
    return statOf(this.repository.gitDirectory, "FETCH_HEAD")?.ctimeMs;
  }

  /** Uses the network only after the command itself has fetched. Returns whether it did. */
  #askRemotes(): boolean {
    const fetchedAt = this.#fetchedAt();
    if (fetchedAt === this.#lastFetch) return false;
    this.#lastFetch = fetchedAt;
    for (const tip of remoteBranchTips(this.git, this.#settings)) this.#tips.add(tip);
    this.#presentTips = undefined;
    this.#edited = remembered((head) => this.#editedOnTheWayTo(head));
    return true;
  }
}
