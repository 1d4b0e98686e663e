/** The jobs that write to the channel. */

import { DAY, rowTime } from "../../base/time.ts";
import { presentInFull, readStatus } from "../../gateway/approvals/read.ts";
import type { BudgetEvent, FreezeEvent } from "../../gateway/chores/events.ts";
import type { Next } from "../../gateway/chores/outbox.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { currentCheckpoint } from "../../gateway/ledger/proofs.ts";
import { formatMicros } from "../../policy/authority/money.ts";
import { digest } from "../../proof/canonical.ts";
import type { JobRow } from "../../store/schema/tables.ts";
import { isOpen } from "../../wire/approvals.ts";
import { callMethod, SlackFailure } from "./api.ts";
import { notice } from "./blocks.ts";
import { type Posted, readConnection, readSlackSettings, send } from "./connection.ts";
import { approvalMessage, checkpointMessage } from "./message.ts";

/**
 * Posts an approval's message, or makes it show what is true now. The job lasts as long as the
 * request can change, and is next due when that expires.
 */
export async function announce(gateway: Gateway, job: JobRow): Promise<Next> {
  const reader = { ...gateway, caller: { tenant_id: job.tenant_id, agent_id: null } };
  const [connection, settings, approval] = await Promise.all([
    readConnection(gateway, job.tenant_id),
    readSlackSettings(gateway, job.tenant_id),
    readStatus(reader, job.id).then((found) => presentInFull(gateway, ...found)),
  ]);
  if (!connection || !settings) return null;
  const message = approvalMessage(approval, { ...settings, kind: connection.kind });
  const shown = digest(message);
  const earlier = job.payload as (Posted & { shown: string }) | null;

  if (earlier) {
    if (connection.kind !== "app" || connection.team_id !== earlier.team_id) return null;
    // By default chat.update turns names and addresses in the text into links, and `parse` turns
    // that off.
    const update = { channel: earlier.channel, ts: earlier.ts, parse: "none", ...message };
    if (shown !== earlier.shown) await callMethod(gateway, connection, "chat.update", update);
  } else if (approval.status === "expired" && job.failure) {
    throw new SlackFailure(`It expired before it could be posted. ${job.failure}`, null);
  }
  const posted = earlier ?? (await send(gateway, connection, message));
  if (!posted || !isOpen(approval.status)) return null;
  return { due_at: Date.parse(approval.expires_at), payload: { ...posted, shown } };
}

/** Makes one approval's `announce` job due now, or all of the tenant's. */
export async function refresh({ store }: Gateway, { tenant_id, payload }: JobRow): Promise<Next> {
  const sql = `UPDATE outbox SET due_at = min(due_at, ?1)
    WHERE tenant_id = ?2 AND kind = 'announce' AND id = coalesce(?3, id)`;
  await store.write([{ sql, args: [store.clock(), tenant_id, payload as string | null] }]);
  return null;
}

export async function postFreeze(gateway: Gateway, job: JobRow): Promise<Next> {
  const connection = await readConnection(gateway, job.tenant_id);
  const { frozen, by, reason } = job.payload as FreezeEvent;
  // The message states its time, since one that was retried can arrive after a later one.
  const when = `at ${rowTime(job.created_at)} UTC`;
  const what = frozen
    ? `Gatehouse was frozen by ${by} ${when}. No agent is permitted anything until an admin unfreezes it.`
    : `Gatehouse was unfrozen by ${by} ${when}. Actions are decided as before.`;
  if (connection)
    await send(gateway, connection, notice(reason ? `${what} Reason: ${reason}` : what));
  return null;
}

export async function postBudget(gateway: Gateway, job: JobRow): Promise<Next> {
  const connection = await readConnection(gateway, job.tenant_id);
  const { agent_id, human, isUsedUp, spent, limit, period, resets_at } = job.payload as BudgetEvent;
  const state = isUsedUp ? "is used up" : `is ${Math.floor((100 * spent) / limit)}% used`;
  const sentences = [
    `The budget of ${agent_id}${human ? `, who acts for ${human},` : ""} ${state}:`,
    `${formatMicros(spent)} of ${formatMicros(limit)}${period ? ` a ${period}` : ""}.`,
    resets_at ? `It renews at ${rowTime(resets_at)} UTC.` : "It does not renew.",
    `See ${gateway.url}/console/${job.tenant_id}/spend`,
  ];
  if (connection) await send(gateway, connection, notice(sentences.join(" ")));
  return null;
}

export async function postCheckpoint(gateway: Gateway, { tenant_id }: JobRow): Promise<Next> {
  const connection = await readConnection(gateway, tenant_id);
  if (!connection || !(await readSlackSettings(gateway, tenant_id))?.daily_checkpoint) return null;
  const { checkpoint, size } = await currentCheckpoint(gateway.store, tenant_id);
  await send(gateway, connection, checkpointMessage(checkpoint, size));
  return { due_at: gateway.store.clock() + DAY };
}
