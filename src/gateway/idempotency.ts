/** Gives a request that is sent again, with the same `Idempotency-Key`, its first answer. */
import { sha256Hex } from "../proof/bytes.ts";
import { BY, type Need, TABLES } from "../store/writer/lookups.ts";
import { NotLoaded, type Transaction } from "../store/writer/transaction.ts";
import { ApiError } from "../wire/api-error.ts";
import { timeOfRetryKey } from "../wire/retry-keys.ts";
import type { Caller } from "./caller.ts";

export interface Idempotency {
  key: string;
  /** Tells this request from another with the same key. */
  digest: string;
  /** Set by `runOnce`: whether the answer is an earlier one. */
  wasReplayed?: boolean;
}

export interface ReplayOptions<Result> {
  /** Whether the key may pin this answer. By default it may. */
  isFinal?(answer: Result): boolean;
  /** Throws if the first answer would now tell the caller to do what it no longer may. */
  checkReplay?(transaction: Transaction, answer: Result): void;
}

/** The ids of answers that will be erased begin with `~`, and then sort by age. */
function replayId(caller: Caller, key: string): string {
  const [hash, time] = [sha256Hex(`${caller.id}\n${key}`), timeOfRetryKey(key)];
  return time ? `~${time}${hash}` : hash;
}

/** The ledger has the receipt already, so a stored answer only names its entry. */
function withoutReceipt(transaction: Transaction, answer: unknown): unknown {
  const entry = transaction.appended.find((draft) => draft.answer && draft.answer === answer)?.row;
  return entry ? { ...Object(answer), receipt: { entry_id: entry.id } } : answer;
}

function withReceipt<Result>(transaction: Transaction, stored: unknown): Result {
  const id: string | undefined = Object(stored).receipt?.entry_id;
  if (!id) return stored as Result;
  const entry = transaction.one(BY.entry, id);
  if (!entry) throw new Error(`The ledger lacks entry ${id}, which a stored answer names`);
  return { ...Object(stored), receipt: entry.jws };
}

/**
 * Most keys are new, so the stored answer is not read beforehand. Storing the new answer proves
 * that there was none. Every ending that stores nothing must read the row instead.
 */
export function runOnce<Result>(
  caller: Caller,
  idempotency: Idempotency,
  run: (transaction: Transaction) => Result,
  { isFinal, checkReplay }: ReplayOptions<Result>,
): { replay: Need; run(transaction: Transaction): Result } {
  const id = replayId(caller, idempotency.key);
  const request_digest = idempotency.digest;

  function runFirst(transaction: Transaction): Result {
    try {
      const answer = run(transaction);
      if (isFinal?.(answer) === false) transaction.one(BY.replay, id);
      else
        transaction.insert(TABLES.replays, {
          id,
          request_digest,
          answer: withoutReceipt(transaction, answer),
          created_at: transaction.now,
        });
      return answer;
    } catch (error) {
      if (!(error instanceof NotLoaded)) transaction.one(BY.replay, id);
      throw error;
    }
  }

  return {
    replay: [BY.replay, id],
    run(transaction) {
      const earlier = transaction.ifLoaded(BY.replay, id);
      idempotency.wasReplayed = earlier !== undefined;
      if (!earlier) return runFirst(transaction);
      if (earlier.request_digest !== request_digest) {
        const message = "This Idempotency-Key was used for a different request. Send a new key.";
        throw new ApiError("IDEMPOTENCY_CONFLICT", message);
      }
      const answer = withReceipt<Result>(transaction, earlier.answer);
      checkReplay?.(transaction, answer);
      return answer;
    },
  };
}
