/**
 * Where a tenant's entries go. The ledger is the queue: one job in the outbox holds the place up to
 * which the receiver has acknowledged it, so a decision writes nothing for the webhook.
 */
import { randomBytes } from "node:crypto";
import { and, eq } from "drizzle-orm";
import { isoTime } from "../../base/time.ts";
import { type Call, change } from "../../gateway/change.ts";
import { enqueue } from "../../gateway/chores/outbox.ts";
import { readLedgerSize } from "../../gateway/queries.ts";
import { allowedUrl } from "../../gateway/resources/outbound.ts";
import { putSecret, sealSecret } from "../../gateway/resources/secrets.ts";
import { type JobRow, outbox } from "../../store/schema/tables.ts";
import { BY, type Need } from "../../store/writer/lookups.ts";
import { invalidField } from "../../wire/api-error.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { WebhookStatus } from "../../wire/webhook.ts";

/** The name of the job, of its lane, and of the secret that holds the URL and the signing secret. */
export const WEBHOOK = "webhook";

export interface Cursor {
  origin: string;
  next: number;
}

const NONE: WebhookStatus = { origin: null, next: null, waiting: 0, failure: null, retry_at: null };

async function findJob({ store, caller }: Call): Promise<JobRow | undefined> {
  const own = and(eq(outbox.tenant_id, caller.tenant_id), eq(outbox.id, WEBHOOK));
  return (await store.query.select().from(outbox).where(own)).find(({ kind }) => kind === WEBHOOK);
}

export async function setWebhook(
  call: Call,
  input: Input<"setWebhook">,
): Promise<Output<"setWebhook">> {
  const { origin } = allowedUrl(call, input.url, "url");
  const secret = input.secret ?? `whsec_${randomBytes(32).toString("base64")}`;
  const destination = JSON.stringify([input.url, secret]);
  const sealed = sealSecret(call.store, call.caller.tenant_id, WEBHOOK, destination);
  // Delivery may move on before the commit. Those entries are then sent twice, and none is skipped.
  const reached = ((await findJob(call))?.payload as Cursor | undefined)?.next;

  return change(call, [[BY.secret, WEBHOOK]], (transaction) => {
    const { seq } = transaction.next;
    const next = input.from ?? reached ?? seq;
    if (next > seq) throw invalidField("from", `is past the ledger's end, which is ${seq}`);
    putSecret(transaction, WEBHOOK, sealed);
    enqueue(transaction, { id: WEBHOOK, kind: WEBHOOK, lane: WEBHOOK, payload: { origin, next } });
    transaction.append("webhook.set", { origin, from: next });
    return { origin, next, secret: input.secret ? null : secret };
  });
}

export function removeWebhook(call: Call): Promise<WebhookStatus> {
  const needs: Need[] = [[BY.secret, WEBHOOK]];
  return change(call, needs, (transaction) => {
    if (!transaction.one(BY.secret, WEBHOOK)?.sealed) return NONE;
    putSecret(transaction, WEBHOOK, null);
    enqueue(transaction, { id: WEBHOOK, kind: "done", lane: WEBHOOK, payload: null });
    transaction.append("webhook.removed", {});
    return NONE;
  });
}

export async function getWebhook(call: Call): Promise<WebhookStatus> {
  const job = await findJob(call);
  if (!job) return NONE;
  const { origin, next } = job.payload as Cursor;
  const { failure, due_at } = job;
  const waiting = (await readLedgerSize(call.store, job.tenant_id)) - next;
  return { origin, next, waiting, failure, retry_at: failure && isoTime(due_at) };
}
