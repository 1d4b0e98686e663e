/** Requests for people's approval, and their reviews. */
import * as v from "valibot";
import { counter, MaybeText, oneOf, text } from "./fields.ts";
import { LIMITS } from "./limits.ts";
import { SOURCES } from "./rules.ts";
import { Page } from "./tenants.ts";

export const APPROVAL_STATUSES = [
  "pending",
  "approved",
  "denied",
  "consumed",
  "expired",
  "superseded",
] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

export const Review = v.object({
  source: v.picklist(SOURCES),
  /** A key's name, or an address. */
  name: v.string(),
  /** The key that a local review was made with. */
  key_id: v.nullish(v.string()),
  verdict: v.picklist(["approve", "deny"]),
  reason: MaybeText,
  time: v.string(),
  /** Its entry in the ledger. */
  seq: v.number(),
});
export type Review = v.InferOutput<typeof Review>;

/** Exactly what an approval is for. */
export const BoundAction = v.object({
  agent_id: v.string(),
  human: MaybeText,
  delegation_id: v.string(),
  action_type: v.string(),
  scope_required: v.string(),
  action_target: MaybeText,
  cost: v.number(),
  workflow_id: MaybeText,
  args_digest: MaybeText,
  /** Whether a door in the gateway saw the action itself. Otherwise it is the caller's own account. */
  via_broker: v.boolean(),
});
export type BoundAction = v.InferOutput<typeof BoundAction>;

/** Whose account of the action a reviewer is reading. */
export function describeSource({ via_broker, action_type }: BoundAction): string {
  if (!via_broker) return "As the caller states it";
  return action_type.startsWith("git.") ? "Seen by the git broker" : "Seen by the gateway";
}

export const Approval = v.object({
  id: v.string(),
  status: v.picklist(APPROVAL_STATUSES),
  url: v.string(),
  ...BoundAction.entries,
  rules: v.array(v.string()),
  policy_version: v.number(),
  required: v.number(),
  reviewer_sources: v.array(v.picklist(SOURCES)),
  /** Lists of addresses and domains. A reviewer must be on every one. */
  reviewers: v.array(v.array(v.string())),
  reviews: v.array(Review),
  created_at: v.string(),
  expires_at: v.string(),
  /** The permit that consumed it. */
  evaluation_id: MaybeText,
});
export type Approval = v.InferOutput<typeof Approval>;

export function countApprovals({ reviews }: Pick<Approval, "reviews">): number {
  return reviews.filter(({ verdict }) => verdict === "approve").length;
}

/** Both fields are null once a request is neither pending nor approved. */
const Outlook = v.object({
  /** Why no permit would follow an approval now. */
  obstacle: MaybeText,
  /** Of the tightest budget that the action counts against. Null if none has a limit. */
  budget_left: v.nullable(v.number()),
});
export type Outlook = v.InferOutput<typeof Outlook>;

export function isOpen(status: ApprovalStatus): boolean {
  return status === "pending" || status === "approved";
}

/** With all that reviewers are shown. Arguments and findings are null once the retention time has erased them. */
export const ApprovalInFull = v.object({
  ...Approval.entries,
  action_args: v.nullable(v.record(v.string(), v.unknown())),
  /** What the gateway itself found out about the action, such as a push's commits. */
  findings: v.unknown(),
  /** The last denial of the very same action, under the same policy, before this request. */
  earlier_denial: v.nullable(v.object({ approval_id: v.string(), ...Review.entries })),
  ...Outlook.entries,
});
export type ApprovalInFull = v.InferOutput<typeof ApprovalInFull>;

const ApprovalId = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^[\da-f-]{8,36}$/, "must be an approval's id, or at least its first 8 characters"),
);

export const ApprovalsQuery = v.object({
  ...Page.entries,
  status: v.optional(oneOf(APPROVAL_STATUSES)),
});

export const ApprovalQuery = v.object({
  id: ApprovalId,
  /** For how many seconds to hold the answer while the approval is pending. */
  wait: v.pipe(
    v.optional(counter(), 0),
    v.transform((seconds) => Math.min(seconds, LIMITS.waitSeconds)),
  ),
});

export const NewReview = v.object({ id: ApprovalId, reason: v.nullish(text()) });
export const Reviewed = v.object({ ...Approval.entries, receipt: v.string() });
