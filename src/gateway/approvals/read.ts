/** Reading requests for approval. */
import {
  and,
  between,
  desc,
  eq,
  gt,
  inArray,
  lt,
  lte,
  max,
  ne,
  not,
  type SQL,
  sql,
} from "drizzle-orm";
import { CLOCK_SKEW_MS, isoTime } from "../../base/time.ts";
import { statusOf } from "../../policy/review/quorum.ts";
import { type ApprovalRow, approvals, exhibits, policies } from "../../store/schema/tables.ts";
import { ApiError } from "../../wire/api-error.ts";
import {
  type Approval,
  type ApprovalInFull,
  type ApprovalStatus,
  isOpen,
  type Review,
} from "../../wire/approvals.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import type { Gateway } from "../gateway.ts";
import { readPage } from "../page.ts";
import { frozenError, isFrozen } from "../tenants/freeze.ts";
import { NO_OUTLOOK, readOutlooks } from "./outlook.ts";

export function reviewUrl(gatewayUrl: string, { tenant_id, id }: ApprovalRow): string {
  return `${gatewayUrl}/console/${tenant_id}/approvals/${id}`;
}

export function presentApproval(
  gatewayUrl: string,
  row: ApprovalRow,
  status: ApprovalStatus,
): Approval {
  const { rules, required, sources, reviewers } = row.requirement;
  return {
    id: row.id,
    status,
    url: reviewUrl(gatewayUrl, row),
    ...row.action,
    rules,
    policy_version: row.policy_version,
    required,
    reviewer_sources: sources,
    reviewers,
    reviews: row.reviews,
    created_at: isoTime(row.created_at),
    expires_at: isoTime(row.expires_at),
    evaluation_id: row.evaluation_id,
  };
}

/** A caller, or the gateway itself on a tenant's behalf. */
type Reader = Gateway & { caller: Pick<Call["caller"], "tenant_id" | "agent_id"> };

/** Reads only the policy's version, since the policy itself can be large. */
async function readVersion({ store, caller }: Reader): Promise<number> {
  const own = eq(policies.tenant_id, caller.tenant_id);
  const [row] = await store.query
    .select({ version: max(policies.version) })
    .from(policies)
    .where(own);
  return row?.version ?? 0;
}

/** An agent key sees its own agent's requests only. */
function visibleTo({ caller }: Reader): SQL | undefined {
  const own = caller.agent_id === null ? undefined : eq(approvals.agent_id, caller.agent_id);
  return and(eq(approvals.tenant_id, caller.tenant_id), own);
}

/** The SQL condition for a status. It must agree with `statusOf`. */
export function withStatus(status: ApprovalStatus, version: number, now: number): SQL | undefined {
  const { state, created_at, expires_at, policy_version } = approvals;
  if (status === "denied" || status === "consumed") return eq(state, status);
  const isUnused = inArray(state, ["pending", "approved"]);
  const isLive = and(gt(expires_at, now), lte(created_at, now + CLOCK_SKEW_MS)) as SQL;
  if (status === "expired") return and(isUnused, not(isLive));
  if (status === "superseded") return and(isUnused, isLive, ne(policy_version, version));
  return and(eq(state, status), eq(policy_version, version), isLive);
}

export async function listApprovals(
  call: Call,
  query: Input<"listApprovals">,
): Promise<Output<"listApprovals">> {
  const [version, now] = [await readVersion(call), call.store.clock()];
  const where = and(visibleTo(call), query.status && withStatus(query.status, version, now));
  const [rows, page] = await readPage(call.store, approvals, where, approvals.seq, query);
  const shown = rows.map((row) => presentApproval(call.url, row, statusOf(row, version, now)));
  return { approvals: shown, ...page };
}

/** By its id, or by the start of one. */
export async function findApproval(call: Reader, prefix: string): Promise<ApprovalRow> {
  const where = and(visibleTo(call), between(approvals.id, prefix, `${prefix}~`));
  const [row, another] = await call.store.query.select().from(approvals).where(where).limit(2);
  if (row && !another) return row;
  const message = row
    ? `More than one approval starts with "${prefix}". Give more of its id.`
    : `No approval starts with "${prefix}". "gatehouse approvals --all" lists them.`;
  throw new ApiError("APPROVAL_NOT_FOUND", message);
}

export async function readStatus(call: Reader, id: string): Promise<[ApprovalRow, ApprovalStatus]> {
  const [row, version] = await Promise.all([findApproval(call, id), readVersion(call)]);
  return [row, statusOf(row, version, call.store.clock())];
}

/**
 * With `wait`, the answer is held while the request is pending, and a freeze ends the wait with
 * `FROZEN`. `onReview` is shown the request after each review that comes meanwhile.
 */
export async function getApproval(
  call: Call,
  { id, wait }: Input<"getApproval">,
  onReview?: (approval: Approval) => void,
): Promise<ApprovalInFull> {
  const deadline = performance.now() + 1000 * wait;
  const signal = AbortSignal.any([call.stopping, call.signal ?? call.stopping]);
  let [row, status] = await readStatus(call, id);
  while (status === "pending" && performance.now() < deadline && !signal.aborted) {
    await call.approvalWatcher.untilChanged(row, deadline - performance.now(), signal);
    // This also refuses a caller who has lost its standing meanwhile.
    if (await change(call, [], isFrozen)) throw frozenError();
    const seen = row.reviews.length;
    [row, status] = await readStatus(call, row.id);
    if (row.reviews.length !== seen) onReview?.(presentApproval(call.url, row, status));
  }
  return presentInFull(call, row, status);
}

export async function presentInFull(
  { store, url }: Gateway,
  row: ApprovalRow,
  status: ApprovalStatus,
): Promise<ApprovalInFull> {
  const own = and(eq(exhibits.tenant_id, row.tenant_id), eq(exhibits.id, row.id));
  const isEarlier = and(
    eq(approvals.tenant_id, row.tenant_id),
    eq(approvals.binding, row.binding),
    lt(approvals.seq, row.seq),
    // The plus keeps SQLite on the index by binding.
    sql`+${approvals.state} = 'denied'`,
  );
  const [[[exhibit], [denied]], [outlook = NO_OUTLOOK]] = await Promise.all([
    store.query.batch([
      store.query.select().from(exhibits).where(own),
      store.query.select().from(approvals).where(isEarlier).orderBy(desc(approvals.seq)).limit(1),
    ]),
    isOpen(status) ? readOutlooks(store, row.tenant_id, [row.action]) : [],
  ]);
  return {
    ...presentApproval(url, row, status),
    action_args: exhibit?.args ?? null,
    findings: exhibit?.findings ?? null,
    earlier_denial: denied
      ? { approval_id: denied.id, ...(denied.reviews.at(-1) as Review) }
      : null,
    ...outlook,
  };
}
