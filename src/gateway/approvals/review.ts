/** One person's approval or denial. The API, the console and Slack all come through here. */

import { and, eq } from "drizzle-orm";
import { isoTime } from "../../base/time.ts";
import { findRefusal, type Reviewer, statusOf } from "../../policy/review/quorum.ts";
import { digest } from "../../proof/canonical.ts";
import { type ApprovalRow, exhibits } from "../../store/schema/tables.ts";
import { BY, TABLES } from "../../store/writer/lookups.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Review } from "../../wire/approvals.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { Caller } from "../caller.ts";
import { type Call, change } from "../change.ts";
import { approvalChanged } from "../chores/events.ts";
import { currentPolicy, policyNeed } from "../tenants/policy.ts";
import { withoutLapsedReviews } from "./lapse.ts";
import { findApproval, presentApproval } from "./read.ts";

/** The source follows from how the caller was authenticated, never from what it sent. */
export function reviewerOf({ role, name, source }: Caller): Reviewer {
  if (role !== "admin" && role !== "reviewer") {
    throw new ApiError("FORBIDDEN", `The role ${role} cannot review. Ask an admin for reviewer.`);
  }
  if (name) return { source: source ?? "local", name };
  const message =
    "A review is signed with its key's name, and this key has none. Create one with a name.";
  throw new ApiError("REVIEWER_REQUIRED", message);
}

async function hasExhibit({ store, caller }: Call, id: string): Promise<boolean> {
  const own = and(eq(exhibits.tenant_id, caller.tenant_id), eq(exhibits.id, id));
  return (await store.query.select({ id: exhibits.id }).from(exhibits).where(own)).length > 0;
}

export async function review(
  call: Call,
  input: Input<"approve">,
  verdict: Review["verdict"],
): Promise<Output<"approve">> {
  const reviewer = reviewerOf(call.caller);
  const reason = input.reason?.trim() || null;
  const { id } = await findApproval(call, input.id);
  const isBlind = verdict === "approve" && !(await hasExhibit(call, id));

  return change(call, [[BY.approval, id], policyNeed(call)], (transaction) => {
    const { now } = transaction;
    const approval = withoutLapsedReviews(
      transaction,
      transaction.one(BY.approval, id) as ApprovalRow,
    );
    const { action, requirement } = approval;
    const policy = currentPolicy(transaction);
    const status = statusOf(approval, policy.version, now);
    const ballot = { ...requirement, status, human: action.human, reviews: approval.reviews };
    const refusal = findRefusal(ballot, reviewer);
    if (refusal) throw refusal;
    if (isBlind) {
      const message =
        "This request's arguments have been erased, so nobody can see what it asks. Deny it, and the agent can ask again.";
      throw new ApiError("ARGUMENTS_ERASED", message);
    }

    const key_id = call.caller.source ? undefined : call.caller.id;
    const own = {
      ...reviewer,
      key_id,
      verdict,
      reason,
      time: isoTime(now),
      seq: transaction.next.seq,
    };
    const reviews = [...approval.reviews, own];
    const hasQuorum = reviews.length >= requirement.required;
    const state = verdict === "deny" ? "denied" : hasQuorum ? "approved" : "pending";
    const reviewed = transaction.update(TABLES.approvals, { ...approval, reviews, state });
    approvalChanged(transaction, id);

    const answer = presentApproval(call.url, reviewed, state);
    transaction.append("review", {
      approval_id: id,
      reviewer: `${reviewer.source}:${reviewer.name}`,
      verdict,
      reason,
      status: state,
      ...action,
      policy_hash: policy.hash,
      policy_version: policy.version,
      answer_digest: digest(answer),
    });
    return transaction.withReceipt(answer);
  });
}
