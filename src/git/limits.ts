import { GitError } from "./errors.ts";

const MIB = 1024 * 1024;

/** The caps on one push, where memory is plentiful. */
export const SERVER_LIMITS = {
  /** Shallow lines, commands and push options together. */
  commandBytes: MIB,
  refs: 1000,
  /** All the refs' names. They go into one ledger entry, which a verifier must still accept. */
  nameBytes: MIB / 8,
  packBytes: 128 * MIB,
  /** How much of a refused body is read and dropped, since git loses an answer that comes early. */
  drainBytes: 1024 * MIB,
  /** This and `inflatedBytes` count the pack and all that is fetched to inspect it. */
  objects: 250_000,
  inflatedBytes: 256 * MIB,
  objectBytes: 100 * MIB,
  deltaDepth: 500,
  upstreamRequests: 200,
  fetchedBytes: 64 * MIB,
  /** Work on deltas, commits and trees. A few small trees can spell billions of paths. */
  steps: 5_000_000,
  /** The trees being compared at one time: a directory, those above it, and each parent's. */
  openTreeBytes: 16 * MIB,
  /** The changed paths of all refs, against which every glob in the rules is matched. */
  pathBytes: 4 * MIB,
  /** The files that are scanned for secrets. One file under two names counts twice. */
  scannedBytes: 256 * MIB,
  /** This and the caps below count each ref apart. */
  commits: 10_000,
  paths: 50_000,
  diffFiles: 300,
  diffBytes: MIB / 4,
};

export type GitLimits = typeof SERVER_LIMITS;

/** The caps that fit a Worker's 128 MB. */
export const WORKER_LIMITS: GitLimits = {
  ...SERVER_LIMITS,
  packBytes: 8 * MIB,
  drainBytes: 100 * MIB,
  objects: 5000,
  inflatedBytes: 24 * MIB,
  objectBytes: 8 * MIB,
  upstreamRequests: 40,
  fetchedBytes: 8 * MIB,
  steps: 1_000_000,
  openTreeBytes: 2 * MIB,
  pathBytes: MIB,
  scannedBytes: 24 * MIB,
  commits: 2000,
  paths: 10_000,
};

const UNITS = {
  commandBytes: "bytes of commands and push options",
  refs: "refs",
  nameBytes: "bytes in the names of refs",
  packBytes: "bytes of pack",
  objects: "objects",
  inflatedBytes: "bytes once inflated",
  objectBytes: "bytes in one object",
  deltaDepth: "deltas in a chain",
  upstreamRequests: "requests to upstream",
  fetchedBytes: "bytes fetched from upstream",
  steps: "steps through deltas, commits and trees",
  openTreeBytes: "bytes of trees along one path",
  pathBytes: "bytes of changed paths",
  scannedBytes: "bytes to scan for secrets",
  commits: "commits for one ref",
  paths: "changed paths for one ref",
};

type Cap = keyof typeof UNITS;

export function overLimit(limits: GitLimits, cap: Cap): GitError {
  // A clone that lacks upstream's newest commit resends history that upstream already has.
  const advice = "Run git fetch, or push less at a time.";
  const fault = `This push is over the limit of ${limits[cap]} ${UNITS[cap]}.`;
  return new GitError("PUSH_TOO_LARGE", `${fault} ${advice}`);
}

/** What one inspection has used. Spend before allocating, since a pack can state any size. */
export class Budget {
  readonly limits: GitLimits;
  readonly #spent = new Map<Cap, number>();
  #work = 0;

  constructor(limits: GitLimits) {
    this.limits = limits;
  }

  left(cap: Cap): number {
    return this.limits[cap] - (this.#spent.get(cap) ?? 0);
  }

  spend(cap: Cap, amount = 1): void {
    if (!(amount <= this.left(cap))) throw overLimit(this.limits, cap);
    this.#spent.set(cap, (this.#spent.get(cap) ?? 0) + amount);
  }

  /** Charges for an object, or a delta, that is about to be allocated. */
  spendObject(size: number): void {
    this.spend("inflatedBytes", size);
    if (size > this.limits.objectBytes) throw overLimit(this.limits, "objectBytes");
  }

  /** Notes work on this many bytes, and now and then lets the server's other requests run. */
  async yieldAfter(bytes: number): Promise<void> {
    this.#work += bytes + 1024;
    if (this.#work < 2 * MIB) return;
    this.#work = 0;
    await new Promise((resolve) => setTimeout(resolve));
  }
}
