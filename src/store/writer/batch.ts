/** Requests that share one commit: what they have changed, and what each is to be told afterwards. */
import { Buffer } from "node:buffer";
import { linkTo } from "../../proof/entry.ts";
import { checkSpaceFor, type DiskSpace } from "../disk-space.ts";
import { type Signed, signEntries } from "../sign-entries.ts";
import { packNodes } from "../tree.ts";
import type { State } from "./load.ts";
import { TABLES } from "./lookups.ts";
import { type Changes, type Draft, NotLoaded, Transaction } from "./transaction.ts";
import type { Surroundings, Work } from "./writer.ts";

export interface Job {
  work: Work<unknown>;
  deadline: number;
  /** Set once it shared a commit that broke a constraint, or a read that was too large. */
  isSuspect?: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Fewer entries than this are signed sooner than they are sent to another thread and back. */
const WORTH_A_THREAD = 6;

export class Batch {
  readonly state: State;
  /** Whether the state was read from the database after all of the jobs had arrived. */
  readonly isFresh: boolean;
  readonly jobs: Job[] = [];
  /** The jobs that lacked a row, and must run again in a later batch. */
  readonly undecided: Job[] = [];
  readonly changes: Changes = new Map();
  readonly drafts: Draft[] = [];
  readonly #tenantId: string;
  readonly #around: Surroundings;
  readonly #answers: (() => void)[] = [];
  #space: DiskSpace | undefined;

  constructor(tenantId: string, around: Surroundings, state: State, isFresh: boolean) {
    this.state = state;
    this.isFresh = isFresh;
    this.#tenantId = tenantId;
    this.#around = around;
    this.#run({ actor: "operator", isUrgent: true, run: announceSigningKey });
  }

  #run<Result>({ actor, run, isUrgent }: Omit<Work<Result>, "needs">): Result {
    const transaction = new Transaction(this.state, this.#tenantId, actor, this.#around.clock());
    const result = run(transaction);
    if (!isUrgent) {
      this.#space ??= this.#around.diskSpace();
      for (const { row } of transaction.appended) checkSpaceFor(row.kind, this.#space);
    }
    transaction.apply(this.changes);
    for (const draft of transaction.appended) this.drafts.push(draft);
    return result;
  }

  decide(job: Job): void {
    this.jobs.push(job);
    try {
      const result = this.#run(job.work);
      this.#answers.push(() => job.resolve(result));
    } catch (error) {
      if (error instanceof NotLoaded) {
        // The row that seemed unlikely may be this batch's own, from another copy of the request.
        const { needs, unlikely } = job.work;
        needs.push(...error.needs, ...(unlikely ? [unlikely] : []));
        this.undecided.push(job);
      } else {
        this.#answers.push(() => job.reject(error));
      }
    }
  }

  /** Completes the entries' rows and the answers' receipts, and adds the entries to the tree. */
  async sign(): Promise<void> {
    const { state, drafts } = this;
    const sign =
      (drafts.length >= WORTH_A_THREAD && this.#around.database.signOnThread) || signEntries;
    const texts = drafts.map(({ text }) => text);
    const signed = await sign(texts, state.signer, state.lastLeaf && linkTo(state.lastLeaf));
    for (const [at, { row, answer }] of drafts.entries()) {
      const { jws, packed, link } = signed[at] as Signed;
      state.lastLeaf = Buffer.from(link, "base64url");
      row.nodes = packNodes(state.tree.append(state.lastLeaf));
      row.jws = jws;
      this.changes
        .get(TABLES.ledger)
        ?.set(row.id, { row: { ...row, jws: packed }, stored: undefined });
      if (answer) answer.receipt = jws;
    }
  }

  /** Only once the commit is durable. */
  answer(): void {
    for (const answer of this.#answers) answer();
  }
}

/** Records a new signing key in the ledger, before the first entry that it signs. */
function announceSigningKey(transaction: Transaction): void {
  const { tenant, kid } = transaction;
  if (!tenant || tenant.kid === kid) return;
  transaction.append("signing_key.rotated", { kid, previous_kid: tenant.kid });
  transaction.update(TABLES.tenants, { ...tenant, kid });
}
