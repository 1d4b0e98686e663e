import { DrizzleQueryError } from "drizzle-orm";
import { messageOf } from "../base/errors.ts";
import { sleep } from "../base/sleep.ts";
import type { PrivateSigner } from "../proof/signer.ts";
import { ApiError } from "../wire/api-error.ts";
import type { Signed } from "./sign-entries.ts";

export type Value = string | number | null;
export type Rows = Value[][];

export interface Statement {
  sql: string;
  args?: Value[];
}

/** `small` promises a few rows, each found by its key, for a request that is alone. */
export type BatchSize = "small" | "any";

/** All that the store asks of a database. */
export interface Database {
  /**
   * Runs the statements in one transaction, and gives each one's rows. A write is durable when
   * this resolves. When it rejects, all of the write or none of it has been committed.
   */
  batch(statements: Statement[], mode: "read" | "write", size?: BatchSize): Promise<Rows[]>;
  /** Set for a file, where many small statements cost less than a few large ones. */
  readonly isLocal?: true;
  /** For a database with a thread of its own: runs `signEntries` there, beside the next decisions. */
  signOnThread?(texts: string[], signer: PrivateSigner, prev: string | null): Promise<Signed[]>;
  close(): void;
}

/** Each driver has its own code for this. Only the text is common. */
export function isConstraintFailure(error: unknown): boolean {
  return /constraint failed/.test(messageOf(error));
}

/** A libSQL server refuses a batch whose rows, in all and as JSON, pass 10 MB. */
export function isTooLarge(error: unknown): boolean {
  return /Response is too large/.test(messageOf(error instanceof ApiError ? error.cause : error));
}

export function unavailable(cause: unknown): ApiError {
  const message = "The database is busy, full or out of reach. Try again shortly.";
  return Object.assign(new ApiError("STORE_UNAVAILABLE", message), { cause });
}

/** For how many milliseconds a failing database is tried again, by default. */
export const PATIENCE = 3000;

/** Tries again, for `patience` milliseconds, whatever fails other than on a constraint. */
export async function withRetries<Result>(
  patience: number,
  attempt: () => Promise<Result>,
  isHopeless?: (error: unknown) => boolean,
): Promise<Result> {
  const deadline = performance.now() + patience;
  for (let tries = 0; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (isConstraintFailure(error)) throw error;
      if (performance.now() >= deadline || isHopeless?.(error)) throw unavailable(error);
      await sleep(Math.random() * Math.min(2 ** tries, 200));
    }
  }
}

/** Drizzle wraps what the store throws, in a message that quotes the query's parameters. */
export function unwrapped(thrown: unknown): unknown {
  return thrown instanceof DrizzleQueryError ? thrown.cause : thrown;
}
