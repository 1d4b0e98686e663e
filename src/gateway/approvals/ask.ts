/** Where a decision needs people: finds their approval and consumes it, or asks for it. */

import { isoTime } from "../../base/time.ts";
import type { Decision } from "../../policy/decide.ts";
import { type Requirement, statusOf } from "../../policy/review/quorum.ts";
import { canonicalize, digest } from "../../proof/canonical.ts";
import type { ApprovalRow } from "../../store/schema/tables.ts";
import { BY, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { BoundAction } from "../../wire/approvals.ts";
import { LIMITS } from "../../wire/limits.ts";
import { approvalChanged, approvalRequested } from "../chores/events.ts";
import type { Version } from "../tenants/policy.ts";
import { withoutLapsedReviews } from "./lapse.ts";

/** What reviewers are shown, beyond the bound action. It stays out of the ledger. */
export interface Exhibit {
  args: Record<string, unknown> | null;
  findings: unknown;
}

/** Ends an attempt that would open an approval without its findings. Nothing is recorded. */
export class FindingsNeeded extends Error {}

/** An agent gets half, so that it cannot keep the others' requests from being seen. */
export function pendingLimits({ maxPending = 50 }: Version["document"]): {
  ofTenant: number;
  ofAgent: number;
} {
  return { ofTenant: maxPending, ofAgent: Math.ceil(maxPending / 2) };
}

function checkPendingLimit(transaction: Transaction, policy: Version, agentId: string): void {
  const { ofTenant, ofAgent } = pendingLimits(policy.document);
  const pending = transaction
    .all(BY.pendingOfTenant, transaction.tenantId)
    .filter((approval) => statusOf(approval, policy.version, transaction.now) === "pending");
  const own = pending.filter(({ agent_id }) => agent_id === agentId);
  if (pending.length < ofTenant && own.length < ofAgent) return;
  const whose =
    pending.length < ofTenant
      ? `Agent "${agentId}" has ${own.length}`
      : `This tenant has ${pending.length}`;
  const message = `${whose} requests waiting for review, which is the limit. Retry once some are decided or expire.`;
  throw new ApiError("TOO_MANY_PENDING", message, { retry_after: 30 });
}

function open(
  transaction: Transaction,
  binding: string,
  action: BoundAction,
  requirement: Requirement,
  policy: Version,
  exhibit: Exhibit,
): ApprovalRow {
  checkPendingLimit(transaction, policy, action.agent_id);
  if (exhibit.findings === undefined) throw new FindingsNeeded();
  if (new TextEncoder().encode(canonicalize(exhibit)).length > LIMITS.exhibitBytes) {
    const message = `This needs approval, and people can review at most ${LIMITS.exhibitBytes} bytes of arguments. Split the action.`;
    throw new ApiError("BODY_TOO_LARGE", message);
  }
  const { now } = transaction;
  const approval = transaction.insert(TABLES.approvals, {
    // Random, unlike other ids, so that its first 8 characters tell it from its neighbours.
    id: crypto.randomUUID(),
    seq: transaction.next.seq,
    binding,
    agent_id: action.agent_id,
    state: "pending",
    policy_version: policy.version,
    created_at: now,
    expires_at: now + 1000 * requirement.seconds,
    evaluation_id: null,
    action,
    requirement,
    reviews: [],
  });
  transaction.insert(TABLES.exhibits, { id: approval.id, created_at: now, ...exhibit });
  approvalRequested(transaction, approval.id);
  const { seconds, ...required } = requirement;
  transaction.append("approval.requested", {
    approval_id: approval.id,
    ...action,
    ...required,
    policy_hash: policy.hash,
    findings_digest: exhibit.findings === null ? null : digest(exhibit.findings),
    expires_at: isoTime(approval.expires_at),
  });
  return approval;
}

/**
 * The decision that stands, and the approval behind it. An approval is consumed by the entry that
 * the caller appends next, so in the same commit as the permit that it yields.
 */
export function ask(
  transaction: Transaction,
  pending: Decision & Required<Pick<Decision, "approval">>,
  action: BoundAction,
  policy: Version,
  exhibit: Exhibit,
): [Decision, ApprovalRow] {
  const { requirement, granted } = pending.approval;
  // The version is bound too. Otherwise going back to an earlier policy would revive its approvals.
  const binding = digest([action, policy.hash, policy.version]);
  const stored = transaction.one(BY.binding, binding);
  const latest = stored && withoutLapsedReviews(transaction, stored);
  const status = latest && statusOf(latest, policy.version, transaction.now);

  if (latest && status === "approved") {
    const consumed = { ...latest, state: "consumed", evaluation_id: transaction.next.id } as const;
    approvalChanged(transaction, latest.id);
    return [granted, transaction.update(TABLES.approvals, consumed)];
  }
  const approval =
    latest && status === "pending"
      ? latest
      : open(transaction, binding, action, requirement, policy, exhibit);
  const denial = status === "denied" ? latest?.reviews.at(-1) : undefined;
  const earlier = denial
    ? `${denial.name} denied the last request for this (${denial.reason ?? "no reason given"}). `
    : "";
  const hint = `${earlier}Once people have approved, send the same request again.`;
  return [{ ...pending, hint }, approval];
}
