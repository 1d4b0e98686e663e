/** A tenant's connection to Slack. No message here quotes its input, which may be a secret. */
import * as v from "valibot";
import { Flag, oneOf, text } from "./fields.ts";

export const SLACK_API = "https://slack.com/api";
export const SLACK_SCOPES = ["chat:write", "users:read", "users:read.email"];
const KINDS = ["webhook", "app"] as const;

function shaped(pattern: RegExp, message: string): v.GenericSchema<string> {
  return v.pipe(text(), v.trim(), v.regex(pattern, message));
}

const FIELDS = {
  webhook_url: shaped(/^https?:\/\/\S+$/, "must be one URL, as in https://hooks.slack.com/…"),
  bot_token: shaped(/^xoxb-[\w-]+$/, "must be the Bot User OAuth Token, which starts with xoxb-"),
  signing_secret: shaped(
    /^(?!xox)[!-~]{16,}$/,
    "must be the app's Signing Secret, from its Basic Information page",
  ),
  channel: shaped(/^#?[\p{L}\p{N}_.-]{1,80}$/u, "must be a channel's name or id, as in #approvals"),
  api_url: shaped(/^https?:\/\/[^\s?#]+$/, `must be a URL with no query, as in ${SLACK_API}`),
  /** Whether to post the ledger's checkpoint once a day. */
  daily_checkpoint: Flag,
  /** Whether a message holds the action's arguments. By default only one with buttons does. */
  show_arguments: Flag,
};

/** All of it that may be shown. */
export const SlackSettings = v.object({
  kind: v.picklist(KINDS),
  host: v.string(),
  /** These two are null for a webhook. */
  team_id: v.nullable(v.string()),
  channel: v.nullable(v.string()),
  daily_checkpoint: v.boolean(),
  show_arguments: v.boolean(),
});
export type SlackSettings = v.InferOutput<typeof SlackSettings>;

/** What answers show of the connection itself. Sent back as it is, it changes nothing. */
export const SHOWN_FIELDS = ["kind", "host", "team_id", "channel"] as const;

/** A webhook, or an app, replaces the connection whole. The two flags can be sent alone. */
export const SlackChange = v.strictObject(
  v.partial(
    v.object({
      ...FIELDS,
      channel: v.nullable(FIELDS.channel),
      kind: oneOf(KINDS),
      host: text(),
      team_id: v.nullable(text()),
    }),
  ).entries,
  `must be null, or hold only: ${Object.keys(FIELDS).join(", ")}`,
);
export type SlackChange = v.InferOutput<typeof SlackChange>;

export const SlackStatus = v.object({
  settings: v.nullable(SlackSettings),
  /** Where Slack must send clicks. */
  request_url: v.string(),
  /** Deliveries that are due, or will be tried again. */
  waiting: v.number(),
  /** The newest, of the last seven days. */
  failures: v.array(v.object({ id: v.string(), error: v.string(), will_retry: v.boolean() })),
});

export const SlackTested = v.object({ sent: v.literal(true) });
