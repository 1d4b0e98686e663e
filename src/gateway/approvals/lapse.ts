/**
 * A review counts only while its reviewer may still review. Once their key or their
 * membership ends, it is taken off every approval that is still unused. A rotated key keeps its id
 * and its holder, and so its reviews.
 */
import { and, eq, gt, inArray, sql } from "drizzle-orm";
import { type ApprovalRow, approvals } from "../../store/schema/tables.ts";
import { BY, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { isOpen, type Review } from "../../wire/approvals.ts";
import { LIMITS } from "../../wire/limits.ts";
import { isInForce } from "../caller.ts";
import { type Call, change } from "../change.ts";
import { approvalChanged } from "../chores/events.ts";
import { roleOfMember } from "../tenants/members.ts";

function stillCounts(transaction: Transaction, { source, name, key_id }: Review): boolean {
  if (source === "local") {
    const key = transaction.one(BY.key, key_id ?? "");
    return key !== undefined && isInForce(key, transaction.now);
  }
  const role = roleOfMember(transaction.tenant, name);
  return role === "admin" || role === "reviewer";
}

/** Whatever counts an approval's reviews must take them from here. */
export function withoutLapsedReviews(transaction: Transaction, approval: ApprovalRow): ApprovalRow {
  if (!isOpen(approval.state)) return approval;
  const lapsed = approval.reviews.filter((review) => !stillCounts(transaction, review));
  if (lapsed.length === 0) return approval;
  approvalChanged(transaction, approval.id);
  transaction.append("review.withdrawn", {
    approval_id: approval.id,
    agent_id: approval.agent_id,
    reviewers: lapsed.map(({ source, name }) => `${source}:${name}`),
  });
  const reviews = approval.reviews.filter((review) => !lapsed.includes(review));
  return transaction.update(TABLES.approvals, { ...approval, reviews, state: "pending" });
}

export async function withdrawLapsedReviews(call: Call): Promise<void> {
  const { store, caller } = call;
  const reviewed = await store.query
    .select({ id: approvals.id })
    .from(approvals)
    .where(
      and(
        eq(approvals.tenant_id, caller.tenant_id),
        inArray(approvals.state, ["pending", "approved"]),
        gt(approvals.expires_at, store.clock()),
        sql`${approvals.reviews} <> '[]'`,
      ),
    )
    .limit(LIMITS.pendingApprovals);
  if (reviewed.length === 0) return;
  const run = (transaction: Transaction): void => {
    for (const { id } of reviewed) {
      withoutLapsedReviews(transaction, transaction.one(BY.approval, id) as ApprovalRow);
    }
  };
  const needs = reviewed.map(({ id }) => [BY.approval, id] as const);
  await change({ ...call, idempotency: undefined }, needs, run, {
    outlivesCaller: true,
    isUrgent: true,
  });
}

/**
 * Follows a change that may have ended a reviewer's standing, so that people see at once which
 * requests need another review. The change has committed and binds without this, so a failure here
 * does not undo its answer.
 */
export async function thenWithdrawReviews<Result>(
  call: Call,
  committed: Promise<Result>,
): Promise<Result> {
  const result = await committed;
  await withdrawLapsedReviews(call).catch(() => {});
  return result;
}
