import { type Call, change } from "../../gateway/change.ts";
import { startCheckpoints } from "../../gateway/chores/events.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { readTenant } from "../../gateway/queries.ts";
import { allowedUrl } from "../../gateway/resources/outbound.ts";
import { putSecret, readSecret, sealSecret } from "../../gateway/resources/secrets.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import {
  SHOWN_FIELDS,
  SLACK_API,
  SLACK_SCOPES,
  type SlackChange,
  type SlackSettings,
} from "../../wire/slack.ts";
import { type Credentials, callMethod, postToUrl } from "./api.ts";
import type { Message } from "./blocks.ts";

const SECRET = "slack";
const APP_FIELDS = ["bot_token", "signing_secret", "api_url"] as const;

export interface SlackApp extends Credentials {
  kind: "app";
  signing_secret: string;
  channel: string;
  team_id: string;
}

/**
 * A connection's address and token are sealed together, so that nobody can point a stored token at
 * another address.
 */
export type Connection = SlackApp | { kind: "webhook"; webhook_url: string };

export function notConnected(): ApiError {
  return new ApiError("SLACK_NOT_CONNECTED", "Slack is not set up. Run: gatehouse slack setup");
}

export async function readConnection(
  { store }: Gateway,
  tenantId: string,
): Promise<Connection | null> {
  return JSON.parse((await readSecret(store, tenantId, SECRET)) ?? "null");
}

export async function readSlackSettings(
  { store }: Gateway,
  tenantId: string,
): Promise<SlackSettings | null> {
  return (await readTenant(store, tenantId))?.settings.slack ?? null;
}

/** Asks Slack whose token it is, so that a wrong one is refused now and not at the first click. */
async function checkApp(call: Call, sent: SlackChange): Promise<SlackApp> {
  const required = (field: "bot_token" | "signing_secret" | "channel"): string => {
    if (sent[field]) return sent[field];
    throw invalidField(`slack.${field}`, "is required: send bot_token, signing_secret and channel");
  };
  const app = {
    api_url: (sent.api_url ?? SLACK_API).replace(/\/$/, ""),
    bot_token: required("bot_token"),
    signing_secret: required("signing_secret"),
    channel: required("channel"),
  };
  // The caller's key may have come from a cache. This empty change checks that it is not revoked,
  // before anything is sent to Slack.
  await change(call, [], () => {});
  const { team_id, headers } = await callMethod(call, app, "auth.test");
  if (typeof team_id !== "string" || !/^T[A-Z\d]{1,32}$/.test(team_id)) {
    throw invalidField("slack.bot_token", "belongs to no workspace. Install the app in one");
  }
  const granted = headers.get("x-oauth-scopes")?.split(/\s*,\s*/) ?? SLACK_SCOPES;
  const lacking = SLACK_SCOPES.filter((scope) => !granted.includes(scope)).join(", ");
  if (!lacking) return { kind: "app", ...app, team_id };
  throw invalidField("slack.bot_token", `lacks ${lacking}. Add that to the app, and reinstall it`);
}

async function checkConnection(call: Call, sent: SlackChange): Promise<Connection | undefined> {
  const { webhook_url } = sent;
  const appField = APP_FIELDS.find((field) => field in sent);
  if (!webhook_url) return appField && checkApp(call, sent);
  if (appField) throw invalidField(`slack.${appField}`, "is for an app, and not for a webhook_url");
  allowedUrl(call, webhook_url, "slack.webhook_url");
  return { kind: "webhook", webhook_url };
}

function present(connection: Connection): Omit<SlackSettings, "daily_checkpoint"> {
  if (connection.kind === "webhook") {
    const { host } = new URL(connection.webhook_url);
    return { kind: "webhook", host, team_id: null, channel: null, show_arguments: false };
  }
  const { api_url, team_id, channel } = connection;
  return { kind: "app", host: new URL(api_url).host, team_id, channel, show_arguments: true };
}

/**
 * Checks and seals a new connection, which a transaction cannot wait for. It gives a function that
 * stores the change in a transaction, and returns the settings without their secrets.
 */
export async function prepareSlackChange(
  call: Call,
  sent: SlackChange | null,
): Promise<(transaction: Transaction) => SlackSettings | null> {
  const connection = sent && (await checkConnection(call, sent));
  const { store, caller } = call;
  const sealed =
    connection && sealSecret(store, caller.tenant_id, SECRET, JSON.stringify(connection));

  return (transaction) => {
    if (sealed !== undefined) putSecret(transaction, SECRET, sealed);
    if (!sent) return null;
    const before = transaction.tenant?.settings.slack;
    const shown = connection ? present(connection) : before;
    if (!shown) throw notConnected();
    const other = SHOWN_FIELDS.find((field) => field in sent && sent[field] !== shown[field]);
    if (other) {
      const problem = "is not this connection's. To change it, send the secrets of a whole new one";
      throw invalidField(`slack.${other}`, problem);
    }
    const daily_checkpoint = sent.daily_checkpoint ?? before?.daily_checkpoint ?? false;
    if (daily_checkpoint && (connection || !before?.daily_checkpoint))
      startCheckpoints(transaction);
    // A new token must not undo a choice to keep arguments out of Slack.
    const { show_arguments } = before?.kind === shown.kind ? before : shown;
    return { ...shown, daily_checkpoint, show_arguments: sent.show_arguments ?? show_arguments };
  };
}

/** Identifies a posted message, so that it can be updated later. */
export interface Posted {
  team_id: string;
  channel: string;
  ts: string;
}

/** Posts a message, and says where it went. A webhook does not tell, so for one it gives null. */
export async function send(
  gateway: Gateway,
  connection: Connection,
  message: Message,
): Promise<Posted | null> {
  const body = { ...message, mrkdwn: false, unfurl_links: false, unfurl_media: false };
  if (connection.kind === "webhook") {
    await postToUrl(gateway, connection.webhook_url, "slack.webhook_url", body);
    return null;
  }
  const { team_id, channel } = connection;
  const answer = await callMethod(gateway, connection, "chat.postMessage", { channel, ...body });
  return { team_id, channel: String(answer.channel), ts: String(answer.ts) };
}
