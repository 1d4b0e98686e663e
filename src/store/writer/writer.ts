/**
 * A tenant's writer. It decides requests in order against cached state, commits them together, and
 * answers none before the commit is durable. docs/design/architecture.md gives the whole protocol.
 */

import { nextTurn, sleep } from "../../base/sleep.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import {
  type Database,
  isConstraintFailure,
  isTooLarge,
  type Rows,
  type Statement,
  withRetries,
} from "../database.ts";
import type { DiskSpace } from "../disk-space.ts";
import type { EntryRow } from "../schema/tables.ts";
import type { Keyring } from "../secrets/keyring.ts";
import { Batch, type Job } from "./batch.ts";
import { commit } from "./commit.ts";
import { loadMore, loadState, type State } from "./load.ts";
import { type Need, TABLES } from "./lookups.ts";
import { entriesIn, type Transaction } from "./transaction.ts";
import { Turns } from "./turns.ts";

export interface Work<Result> {
  /** Who the entries name as having asked. */
  actor: string;
  /** What `run` will read. Leaving something out costs a round trip, and nothing else. */
  needs: Need[];
  /**
   * A row that is seldom there, and that `run` will insert. It is not worth a read: if it is there
   * after all, its primary key fails the commit, and `run` runs again with the row loaded.
   */
  unlikely?: Need;
  /** Whether it is taken even when the queue or the disk is full. */
  isUrgent?: boolean;
  /** May run several times, so it must have no effect outside the transaction. */
  run(transaction: Transaction): Result;
}

export interface Surroundings {
  database: Database;
  keyring: Keyring;
  clock(): number;
  /** For how many milliseconds a failing database is tried again. */
  patience: number;
  diskSpace(): DiskSpace;
  /** Takes the entries of each commit. Their answers wait for it, and it must not fail. */
  afterCommit?(entries: EntryRow[]): Promise<void>;
  /** Called after each batch, with how many entries it committed. */
  onBatch(writer: Writer, entries: number): void;
  /** Whether no other tenant has requests under way, which could share a commit. */
  isAlone(): boolean;
  /** Called when the queue has run empty. */
  onIdle(writer: Writer): void;
  /** Called after a commit that put a job in the outbox. */
  wake(): void;
}

const BATCH = 512;
/** The size of a batch if a second thread signs, and commits are quick. More would leave each thread idle in turn. */
const BATCH_BESIDE_THREAD = 32;
const SLOW_COMMIT_MS = 10;
/** Statements: the ledger's size, and one lookup. */
const SMALL_READ = 2;
/** A wrong guess costs a commit and the cache, so after one the writer reads for this long. */
const NO_GUESSING_MS = 60_000;

const isLate = ({ deadline, work }: Job): boolean => performance.now() > deadline && !work.isUrgent;

export function busy(): ApiError {
  return new ApiError("BUSY", "Too many requests are waiting, so this one was not decided. Retry.");
}

export class Writer {
  readonly tenantId: string;
  readonly #around: Surroundings;
  readonly #turns: Turns;
  #queue: Job[] = [];
  #state: State | undefined;
  /** Set during a commit, to the state that it leaves. `#next` is decided on that state meanwhile. */
  #aheadOf: State | undefined;
  #next: Batch | undefined;
  #isRunning = false;
  #guessesFrom = 0;
  #batchSize = BATCH;

  constructor(tenantId: string, around: Surroundings) {
    this.tenantId = tenantId;
    this.#around = around;
    this.#turns = new Turns(tenantId);
  }

  get weight(): number {
    const cache = this.#state?.cache;
    return cache ? cache.weight + cache.openPermits.bytes : 0;
  }

  /** Drops the cache, and what was decided ahead on it. A commit under way keeps its own state. */
  forget(): void {
    this.#queue.unshift(...(this.#next?.jobs ?? []));
    [this.#state, this.#next] = [undefined, undefined];
  }

  submit<Result>(work: Work<Result>): Promise<Result> {
    if (this.#queue.length >= LIMITS.queuedRequests && !work.isUrgent) throw busy();
    return new Promise((resolve, reject) => {
      const job = {
        work,
        deadline: performance.now() + 3 * this.#around.patience,
        resolve,
        reject,
      };
      if (work.isUrgent) this.#queue.unshift(job);
      else this.#queue.push(job);
      if (!this.#isRunning) void this.#drain();
      else if (this.#aheadOf && this.#queue.length === 1) this.#decideAheadSoon();
    });
  }

  async #drain(): Promise<void> {
    this.#isRunning = true;
    while (this.#queue.length > 0) {
      // Lets the requests that have already arrived join this batch.
      await nextTurn();
      const jobs = this.#takeJobs();
      if (jobs.length > 0) await this.#run(jobs).catch((error) => this.#fail(jobs, error));
    }
    this.#isRunning = false;
    this.#around.onIdle(this);
  }

  #takeJobs(): Job[] {
    const [first] = this.#queue;
    // A small batch could fill up with urgent jobs, again and again.
    const most = first?.work.isUrgent ? BATCH : this.#batchSize;
    const jobs = this.#queue.splice(0, first?.isSuspect ? 1 : most);
    return jobs.filter((job) => {
      if (!isLate(job)) return true;
      job.reject(busy());
      return false;
    });
  }

  get #mayGuess(): boolean {
    return performance.now() >= this.#guessesFrom;
  }

  #fail(jobs: Job[], error: unknown): void {
    this.forget();
    if (isConstraintFailure(error) && this.#mayGuess && jobs.some(({ work }) => work.unlikely)) {
      this.#guessesFrom = performance.now() + NO_GUESSING_MS;
      this.#queue.unshift(...jobs);
    } else if ((isConstraintFailure(error) || isTooLarge(error)) && jobs.length > 1) {
      this.#queue.unshift(...jobs.map((job) => ({ ...job, isSuspect: true })));
    } else {
      for (const job of jobs) job.reject(error);
    }
  }

  #retry(jobs: Job[]): void {
    this.forget();
    this.#turns.lost();
    this.#queue.unshift(...jobs);
  }

  readonly #read = (statements: Statement[], canSplit: boolean): Promise<Rows[]> => {
    const mark = this.#turns.withReload();
    const { database, patience } = this.#around;
    const mode = mark.length > 0 ? "write" : "read";
    const size = mode === "read" && statements.length <= SMALL_READ ? "small" : "any";
    const attempt = (): Promise<Rows[]> => database.batch([...statements, ...mark], mode, size);
    return withRetries(patience, attempt, canSplit ? isTooLarge : undefined);
  };

  #lacking({ cache }: State, jobs: Job[]): Need[] {
    const needs = jobs.flatMap(({ work }) => work.needs);
    const lacking = needs.filter(([lookup, value]) => !cache.find(lookup, value));
    if (lacking.length === 0 && this.#mayGuess) return lacking;
    return [...lacking, ...jobs.flatMap(({ work }) => (work.unlikely ? [work.unlikely] : []))];
  }

  /** An empty batch on a state with all that the jobs need, unless another writer got in between. */
  async #load(jobs: Job[]): Promise<Batch | undefined> {
    const [cached, around] = [this.#state, this.#around];
    const now = around.clock();
    if (cached) {
      cached.cache.startBatch(now);
      const lacking = this.#lacking(cached, jobs);
      if (lacking.length === 0 || (await loadMore(this.#read, cached, this.tenantId, lacking))) {
        return new Batch(this.tenantId, around, cached, lacking.length > 0);
      }
      this.#turns.lost();
    }
    const needs = jobs.flatMap(({ work }) => [
      ...work.needs,
      ...(work.unlikely ? [work.unlikely] : []),
    ]);
    const state = await loadState(this.#read, around.keyring, this.tenantId, needs, now);
    this.#state = state;
    return state && new Batch(this.tenantId, around, state, true);
  }

  /** Commits a batch of the jobs, and then each batch that was decided during the one before. */
  async #run(jobs: Job[]): Promise<void> {
    let batch = await this.#load(jobs);
    if (!batch) return this.#retry(jobs);
    for (const job of jobs) batch.decide(job);
    while (batch) {
      const { state, jobs: committing }: Batch = batch;
      state.cache.endBatch();
      this.#aheadOf = state;
      if (this.#queue.length > 0) this.#decideAheadSoon();
      await this.#commit(batch).catch((error) => this.#fail(committing, error));
      // Those that have only just arrived would otherwise wait for two commits.
      if (this.#next) this.#decideAhead();
      batch = this.#next;
      [this.#aheadOf, this.#next] = [undefined, undefined];
    }
  }

  /** Lets the requests that have already arrived be decided together. */
  #decideAheadSoon(): void {
    setImmediate(() => this.#decideAhead());
  }

  /**
   * While a commit is under way, decides the requests that need no read. They rest on
   * changes that may yet be lost, in which case `forget` puts them back in the queue.
   */
  #decideAhead(): void {
    const state = this.#aheadOf;
    if (!state || state !== this.#state) return;
    state.cache.startBatch(this.#around.clock());
    for (let job = this.#queue[0]; job; job = this.#queue[0]) {
      // Urgent jobs pass the others, so a stream of them would keep a job that needs a read waiting.
      if (job.work.isUrgent) return;
      if (job.isSuspect || isLate(job) || this.#lacking(state, [job]).length > 0) return;
      this.#next ??= new Batch(this.tenantId, this.#around, state, false);
      if (this.#next.jobs.length >= this.#batchSize) return;
      this.#queue.shift();
      this.#next.decide(job);
    }
  }

  async #commit(batch: Batch): Promise<void> {
    const { database, patience, onBatch } = this.#around;
    const { state, jobs, changes, drafts } = batch;
    await batch.sign();

    const started = performance.now();
    let waiting: Rows | "lost" = [];
    if (changes.size > 0) {
      waiting = await commit(database, patience, changes, this.#turns, this.#around.isAlone());
    } else if (!batch.isFresh && !(await loadMore(this.#read, state, this.tenantId, []))) {
      // Even an answer that writes nothing must not rest on a stale cache.
      waiting = "lost";
    }
    if (waiting === "lost") return this.#retry(jobs);
    if (drafts.length > 0) await this.#around.afterCommit?.(entriesIn(changes));

    const roundTrip = performance.now() - started;
    this.#batchSize =
      database.signOnThread && roundTrip < SLOW_COMMIT_MS ? BATCH_BESIDE_THREAD : BATCH;
    batch.answer();
    // A rotation of the signing key may have passed over a tenant that did not exist yet.
    if (waiting.length > 0 || state.tree.size === drafts.length) this.forget();
    this.#queue.unshift(...batch.undecided);
    onBatch(this, drafts.length);
    if (changes.has(TABLES.outbox)) this.#around.wake();

    // Time for the waiting writer to reload and commit, or for the callers just answered to rejoin.
    if (waiting.length > 0) await sleep(3 * roundTrip + 1);
    else if (roundTrip >= SLOW_COMMIT_MS) await this.#awaitRejoining(jobs.length, roundTrip);
  }

  /** A caller that just misses a commit waits for two. So pause while they keep coming back. */
  async #awaitRejoining(answered: number, roundTrip: number): Promise<void> {
    const count = (): number => this.#queue.length + (this.#next?.jobs.length ?? 0);
    const expected = count() + answered;
    for (let pauses = 0; pauses < 5; pauses++) {
      const before = count();
      await sleep(roundTrip / 10);
      if (count() === before || count() >= expected) return;
    }
  }
}
