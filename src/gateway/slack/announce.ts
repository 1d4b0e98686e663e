/** The jobs that write to the channel. */
import { and, eq, max } from "drizzle-orm";
import { statusOf } from "../../policy/quorum.ts";
import { digest } from "../../proof/canonical.ts";
import {
  type ApprovalRow,
  approvals,
  exhibits,
  type JobRow,
  policies,
} from "../../store/schema.ts";
import type { ApprovalInFull } from "../../wire/approvals.ts";
import { presentApproval } from "../approvals.ts";
import type { Gateway } from "../gateway.ts";
import type { Next } from "../outbox.ts";
import { currentCheckpoint } from "../proofs.ts";
import { callMethod, SlackFailure } from "./api.ts";
import { type Posted, readConnection, readSlackSettings, send } from "./connection.ts";
import { approvalMessage, checkpointMessage } from "./message.ts";

export const DAY = 86_400_000;

async function readApproval(gateway: Gateway, { tenant_id, id }: JobRow): Promise<ApprovalInFull> {
  const { query, clock } = gateway.store;
  const own = (table: typeof approvals | typeof exhibits) =>
    and(eq(table.tenant_id, tenant_id), eq(table.id, id));
  const [[found], [exhibit], [policy]] = await query.batch([
    query.select().from(approvals).where(own(approvals)),
    query.select().from(exhibits).where(own(exhibits)),
    query
      .select({ version: max(policies.version) })
      .from(policies)
      .where(eq(policies.tenant_id, tenant_id)),
  ]);
  const row = found as ApprovalRow;
  return {
    ...presentApproval(gateway.url, row, statusOf(row, policy?.version ?? 0, clock())),
    action_args: exhibit?.args ?? null,
    findings: exhibit?.findings ?? null,
  };
}

/**
 * Posts an approval's message, or makes it show what is true now. The job lasts as long as the
 * request can change, and is next due when that expires.
 */
export async function announce(gateway: Gateway, job: JobRow): Promise<Next> {
  const [connection, settings, approval] = await Promise.all([
    readConnection(gateway, job.tenant_id),
    readSlackSettings(gateway, job.tenant_id),
    readApproval(gateway, job),
  ]);
  if (!connection || !settings) return null;
  const message = approvalMessage(approval, { ...settings, kind: connection.kind });
  const shown = digest(message);
  const earlier = job.payload as (Posted & { shown: string }) | null;

  if (earlier) {
    if (connection.kind !== "app" || connection.team_id !== earlier.team_id) return null;
    // Unlike chat.postMessage, this method would look for names and links by default.
    const update = { channel: earlier.channel, ts: earlier.ts, parse: "none", ...message };
    if (shown !== earlier.shown) await callMethod(gateway, connection, "chat.update", update);
  } else if (approval.status === "expired" && job.failure) {
    throw new SlackFailure(`It expired before it could be posted. ${job.failure}`, null);
  }
  const posted = earlier ?? (await send(gateway, connection, message));
  const canChange = approval.status === "pending" || approval.status === "approved";
  if (!posted || !canChange) return null;
  return { due_at: Date.parse(approval.expires_at), payload: { ...posted, shown } };
}

/** Makes one approval's `announce` job due now, or all of the tenant's. */
export async function refresh({ store }: Gateway, { tenant_id, payload }: JobRow): Promise<Next> {
  const sql = `UPDATE outbox SET due_at = min(due_at, ?1)
    WHERE tenant_id = ?2 AND kind = 'announce' AND id = coalesce(?3, id)`;
  await store.write([{ sql, args: [store.clock(), tenant_id, payload as string | null] }]);
  return null;
}

export async function postCheckpoint(gateway: Gateway, { tenant_id }: JobRow): Promise<Next> {
  const connection = await readConnection(gateway, tenant_id);
  if (!connection || !(await readSlackSettings(gateway, tenant_id))?.daily_checkpoint) return null;
  const { checkpoint, size } = await currentCheckpoint(gateway.store, tenant_id);
  await send(gateway, connection, checkpointMessage(checkpoint, size));
  return { due_at: gateway.store.clock() + DAY };
}
