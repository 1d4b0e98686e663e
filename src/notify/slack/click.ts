/** A click on Approve or Deny: stored before it is acknowledged, then reviewed, then answered. */
import * as v from "valibot";
import { readOutlooks } from "../../gateway/approvals/outlook.ts";
import { review } from "../../gateway/approvals/review.ts";
import { enqueueOnce, type Next } from "../../gateway/chores/outbox.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { allowedUrl } from "../../gateway/resources/outbound.ts";
import { sealSecret, secretPurpose } from "../../gateway/resources/secrets.ts";
import { confirmMember } from "../../gateway/tenants/members.ts";
import type { JobRow } from "../../store/schema/tables.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Approval, Review } from "../../wire/approvals.ts";
import { LIMITS } from "../../wire/limits.ts";
import { callMethod, postToUrl, SlackFailure } from "./api.ts";
import { notice } from "./blocks.ts";
import { notConnected, readConnection, type SlackApp } from "./connection.ts";

const RESPONSE_URL = "slack-response-url";
/**
 * For how long a click may wait to be counted. A review that took effect later would surprise the
 * person who clicked.
 */
const LONGEST_WAIT_MS = 120_000;
/**
 * For how long a handled click is remembered. It outlasts Slack's signature, so a replayed request
 * is never counted again.
 */
const REMEMBERED_MS = 15 * 60_000;

interface Click {
  user: string;
  approval_id: string;
  verdict: Review["verdict"];
  /** Sealed while it is stored: whoever has it can post to the channel. */
  response_url: string;
  /** Set once the click has been counted or refused. */
  reply?: string;
}

/**
 * Queues a click, which is durable once this resolves. `id` identifies Slack's request, so that a
 * repeat of it is ignored.
 */
export async function acceptClick(
  gateway: Gateway,
  tenantId: string,
  id: string,
  click: Click,
): Promise<void> {
  const { store } = gateway;
  allowedUrl(gateway, click.response_url, "response_url");
  const response_url = sealSecret(store, tenantId, RESPONSE_URL, click.response_url);
  const job = { id: `click:${id}`, kind: "click", lane: `user:${click.user}` } as const;
  if (!(await enqueueOnce(store, tenantId, { ...job, payload: { ...click, response_url } }))) {
    throw new ApiError("BUSY", `${LIMITS.queuedClicks} clicks are waiting. Click again shortly.`);
  }
  gateway.wake();
}

const User = v.looseObject({
  profile: v.optional(v.object({ email: v.nullish(v.string()) })),
  enterprise_user: v.nullish(v.object({ teams: v.nullish(v.array(v.string())) })),
});

/** The user's email address, if they are a full member of the app's workspace. Otherwise it throws. */
async function addressOf(gateway: Gateway, app: SlackApp, id: string): Promise<string> {
  const answer = await callMethod(gateway, app, "users.info", { user: id });
  const user = v.parse(v.fallback(User, {}), answer.user);
  const address = user.profile?.email ?? "";
  // On Enterprise Grid, `team_id` can be absent, or name another of the user's workspaces.
  const workspaces = [user.team_id, ...(user.enterprise_user?.teams ?? [])];
  // Members who sign in by SSO can lack the flag: their address is the identity provider's.
  const isUnconfirmed = (user.is_email_confirmed ?? true) !== true || user.is_invited_user;
  const faults: [unknown, string][] = [
    [!workspaces.includes(app.team_id) || user.is_stranger, "People from other workspaces"],
    [user.is_bot, "Bots"],
    [user.is_restricted || user.is_ultra_restricted, "Guests"],
    [user.deleted, "Deactivated accounts"],
    [isUnconfirmed || !address, "People with no confirmed email address"],
  ];
  const [, who] = faults.find(([isSo]) => isSo) ?? [];
  if (who) throw new ApiError("FORBIDDEN", `${who} cannot review from Slack.`);
  return address;
}

function describe(
  { id, status, required, reviews }: Approval,
  address: string,
  obstacle?: string | null,
): string {
  const request = `request ${id.slice(0, 8)} as ${address}`;
  if (status === "denied") return `You denied ${request}.`;
  if (obstacle)
    return `You approved ${request}. As things stand, no permit will follow. ${obstacle}.`;
  if (status === "approved") return `You approved ${request}. The agent can go ahead.`;
  return `You approved ${request}. It needs ${required - reviews.length} more.`;
}

/**
 * Records the click as a review, and gives the text of the reply. A failure that may pass is
 * thrown, so that the job is tried again.
 */
async function count(gateway: Gateway, job: JobRow, click: Click): Promise<string> {
  const timeLeft = job.created_at + LONGEST_WAIT_MS - gateway.store.clock();
  // An instance may have counted the click and then crashed, so the reply does not say that it was
  // not counted.
  if (timeLeft <= 0)
    return "The gateway got to your click too late. If no review of yours shows, click again.";
  try {
    const app = await readConnection(gateway, job.tenant_id);
    if (app?.kind !== "app") throw notConnected();
    const address = await addressOf(gateway, app, click.user);
    const caller = await confirmMember(gateway, job.tenant_id, "slack", address);
    const reviewed = await review({ ...gateway, caller }, { id: click.approval_id }, click.verdict);
    const [outlook] = await readOutlooks(gateway.store, job.tenant_id, [reviewed]);
    return describe(reviewed, address, outlook?.obstacle);
  } catch (error) {
    if (error instanceof SlackFailure) {
      if (error.wait !== null && error.wait < timeLeft / 2 && job.attempts < 3) throw error;
      return `Not counted: Slack did not say who you are. ${error.message} Click again, or use the link.`;
    }
    if (!(error instanceof ApiError) || error.status >= 500) throw error;
    return error.code === "DUPLICATE_REVIEWER" ? error.message : `Not counted: ${error.message}`;
  }
}

/**
 * This job runs twice: first to record the review, and then to send the reply. A reply that fails
 * is thus retried without a second review.
 */
export async function answerClick(gateway: Gateway, job: JobRow): Promise<Next> {
  const { vault, clock } = gateway.store;
  const click = job.payload as Click;
  if (!click.reply) {
    return { due_at: job.due_at, payload: { ...click, reply: await count(gateway, job, click) } };
  }
  const address = await vault.open(secretPurpose(job.tenant_id, RESPONSE_URL), click.response_url);
  const reply = { ...notice(click.reply), response_type: "ephemeral", replace_original: false };
  await postToUrl(gateway, address, "response_url", reply);
  return { kind: "done", due_at: clock() + REMEMBERED_MS, payload: null };
}
