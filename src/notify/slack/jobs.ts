/** Runs one job of the outbox, and decides what a failure means for it. */

import { messageOf } from "../../base/errors.ts";
import { DAY } from "../../base/time.ts";
import type { Next } from "../../gateway/chores/outbox.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { unwrapped } from "../../store/database.ts";
import type { JobRow } from "../../store/schema/tables.ts";
import { ApiError } from "../../wire/api-error.ts";
import { announce, postBudget, postCheckpoint, postFreeze, refresh } from "./announce.ts";
import { SlackFailure } from "./api.ts";
import { answerClick } from "./click.ts";

export type SlackJob = JobRow & { kind: Exclude<JobRow["kind"], "webhook"> };

const JOBS: Record<SlackJob["kind"], (gateway: Gateway, job: JobRow) => Promise<Next>> = {
  announce,
  refresh,
  checkpoint: postCheckpoint,
  freeze: postFreeze,
  budget: postBudget,
  click: answerClick,
  done: async () => null,
};

const LONGEST_BACKOFF = 60_000;
/**
 * With the backoff, these attempts last about a day. For a click they last half an hour, after which its
 * `response_url` expires.
 */
const MOST_ATTEMPTS = { click: 35, other: 1440 };

function waitAfter(error: unknown, { kind, attempts }: JobRow): number | null {
  if (attempts >= MOST_ATTEMPTS[kind === "click" ? kind : "other"]) return null;
  if (error instanceof ApiError && error.code === "HOST_NOT_ALLOWED") return null;
  const asked = error instanceof SlackFailure ? error.wait : 0;
  return asked === 0 ? Math.min(1000 * 2 ** attempts, LONGEST_BACKOFF) : asked;
}

export async function runJob(
  gateway: Gateway,
  job: SlackJob,
  report: (error: unknown) => void,
): Promise<Next> {
  try {
    return await JOBS[job.kind](gateway, job);
  } catch (thrown) {
    const error = unwrapped(thrown);
    const [now, wait] = [gateway.store.clock(), waitAfter(error, job)];
    const fate = wait === null ? "is given up" : `will be tried again in ${wait / 1000} s`;
    const what = `The Slack job ${job.id} of tenant ${job.tenant_id}`;
    report(new Error(`${what} ${fate}: ${messageOf(error)}`));

    const failure =
      error instanceof ApiError ? error.message : "The gateway failed. Its log has the cause.";
    // The whole lane waits: Slack's limits are by channel, and not by message.
    if (wait !== null) {
      // A job that was only told to wait keeps its turn. One that failed lets the others pass.
      const due_at = error instanceof SlackFailure && error.wait ? job.due_at : now + wait;
      return { due_at, held_until: now + wait, attempts: job.attempts + 1, failure };
    }
    if (job.kind === "checkpoint") return { due_at: now + DAY, failure };
    return { kind: "done", due_at: now + 7 * DAY, failure, payload: null };
  }
}
