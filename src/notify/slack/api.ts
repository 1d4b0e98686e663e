/** Calls to Slack. A failure says what went wrong in our own words, and never quotes an address. */

import { readAtMost } from "../../base/streams.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { allowedUrl, callOut } from "../../gateway/resources/outbound.ts";
import { ApiError } from "../../wire/api-error.ts";
import { isObject, parseJson } from "../../wire/json.ts";
import { LIMITS } from "../../wire/limits.ts";

const TIMEOUT = 8000;

/**
 * The Web API's errors that are temporary, and so worth a retry. Slack sends them with status 200.
 */
const TEMPORARY =
  /^(rate_?limited|internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org)$/;

const ADVICE: [RegExp, string][] = [
  [/^not_in_channel$/, "Invite the app to the channel: /invite @Gatehouse"],
  [
    /^channel_not_found$/,
    "Check the channel's name. For a private one, give its id and invite the app",
  ],
  [/archived$/, "Unarchive the channel, or set up another"],
  [/^(invalid_auth|account_inactive|token_)/, "Copy the app's Bot User OAuth Token again"],
  [/^missing_scope$/, "Give the app the scopes of its manifest, and install it again"],
  [
    /^(no_service|no_active_hooks|invalid_token)$/,
    "The webhook is gone or mistyped. Copy it again",
  ],
];

export class SlackFailure extends ApiError {
  /** Null if trying again would not help. Otherwise the milliseconds that Slack asked for, or 0. */
  readonly wait: number | null;

  constructor(message: string, wait: number | null) {
    super("SLACK_FAILED", message);
    this.wait = wait;
  }
}

function refusal({ status, headers }: Response, word: unknown): SlackFailure {
  const name = typeof word === "string" && /^[a-z_]{1,64}$/.test(word) ? word : `HTTP ${status}`;
  const [, advice] = ADVICE.find(([pattern]) => pattern.test(name)) ?? [];
  const message = `Slack answered ${name}.${advice ? ` ${advice}.` : ""}`;
  if (status !== 429 && status < 500 && !TEMPORARY.test(name))
    return new SlackFailure(message, null);
  const seconds = Number(/^\d+$/.exec(headers.get("retry-after") ?? "") ?? 0);
  return new SlackFailure(message, 1000 * Math.min(seconds, LIMITS.retryAfterSeconds));
}

async function post(
  gateway: Gateway,
  address: string,
  field: string,
  init: { headers: Record<string, string>; body: string },
): Promise<[Response, string]> {
  const { host } = allowedUrl(gateway, address, field);
  const signal = AbortSignal.timeout(TIMEOUT);
  try {
    const response = await callOut(gateway, address, field, { ...init, method: "POST", signal });
    return [response, (await readAtMost(response.body, LIMITS.bodyBytes))?.toString() ?? ""];
  } catch {
    // Some runtimes put the whole URL in their error.
    const problem = signal.aborted ? "did not answer in time" : "could not be reached";
    throw new SlackFailure(`Slack at ${host} ${problem}.`, 0);
  }
}

/** Posts a message to an incoming webhook, or to a click's `response_url`. */
export async function postToUrl(
  gateway: Gateway,
  address: string,
  field: string,
  message: object,
): Promise<void> {
  const init = { headers: { "content-type": "application/json" }, body: JSON.stringify(message) };
  const [response, text] = await post(gateway, address, field, init);
  if (!response.ok) throw refusal(response, text.trim());
}

export interface Credentials {
  api_url: string;
  bot_token: string;
}

/**
 * Calls a method of the Web API. The arguments are sent as a form, because some methods do not
 * accept JSON.
 */
export async function callMethod(
  gateway: Gateway,
  { api_url, bot_token }: Credentials,
  method: string,
  parameters: object = {},
): Promise<Record<string, unknown> & { headers: Headers }> {
  const form = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    form.set(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  const headers = {
    authorization: `Bearer ${bot_token}`,
    "content-type": "application/x-www-form-urlencoded",
  };
  const init = { headers, body: form.toString() };
  const [response, text] = await post(gateway, `${api_url}/${method}`, "slack.api_url", init);
  const answer = parseJson(text);
  if (!isObject(answer)) throw refusal(response, null);
  if (!response.ok || answer.ok !== true) throw refusal(response, answer.error);
  return { ...answer, headers: response.headers };
}
