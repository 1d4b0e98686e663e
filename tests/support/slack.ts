/**
 * A stand-in for Slack on loopback, with its documented limits and errors. It talks to a gateway
 * over HTTP only, so that can run anywhere.
 *
 * @example
 * await using slack = startSlack();
 * const site = await serve({ env: slack.environment });
 * const desk = await refundDesk(site);
 * const team = await slack.connect(site, desk);
 * const message = await team.messageAbout(await desk.ask());
 * const reply = await team.click(message, "approve", "one@example.com");
 * await until(() => wordsOf(message).includes("1 of 2 approvals"));
 */
import { createHmac, randomBytes } from "node:crypto";
import { until } from "./serve.ts";
import { buttonsOf, findFault, wordsOf } from "./slack-blocks.ts";
import type { Site } from "./tenant.ts";

export { buttonsOf, liveParts, wordsOf } from "./slack-blocks.ts";

const hex = (bytes: number) => randomBytes(bytes).toString("hex");
const newId = (letter: string) => letter + hex(5).toUpperCase();
const failed = (error: string, init = {}) => Response.json({ ok: false, error }, init);
const said = (word: string, status = 200, headers = {}) => new Response(word, { status, headers });

export function signedHeaders(secret: string, body: string, now: number) {
  const time = String(Math.floor(now / 1000));
  return {
    "content-type": "application/x-www-form-urlencoded",
    "x-slack-request-timestamp": time,
    "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${time}:${body}`).digest("hex")}`,
  };
}

/** One message a second in a channel, after a burst. Gives the seconds to wait, or 0. */
function throttle(team, now: number) {
  const freeAt = Math.max(team.freeAt, now - 1000 * (team.burst - 1));
  if (freeAt > now) return Math.ceil((freeAt - now) / 1000);
  team.freeAt = freeAt + 1000;
  return 0;
}

/** The methods of tiers 3 and 4, by their calls a minute. */
const TIERS = { "chat.update": 50, "users.info": 100 };

function throttleMethod(team, method: string, now: number) {
  if (!TIERS[method]) return method === "chat.postMessage" ? throttle(team, now) : 0;
  const recent = (team.recent[method] ?? []).filter((time) => time > now - 60_000);
  if (recent.length >= TIERS[method]) return Math.ceil((recent[0] + 60_000 - now) / 1000);
  team.recent[method] = [...recent, now];
  return 0;
}

function addMessage(team, { text, blocks }) {
  const ts = `1700000000.${String(team.messages.length).padStart(6, "0")}`;
  team.messages.push({ ts, text, blocks, updates: 0 });
  return ts;
}

/** Each method's scope, and its answer or the name of its error. */
const METHODS = {
  "auth.test": [null, (team) => ({ team_id: team.id })],
  "chat.postMessage": [
    "chat:write",
    (team, sent) => {
      if (![team.channel, "#approvals", "approvals"].includes(sent.channel)) {
        return "channel_not_found";
      }
      if (!team.isInChannel) return "not_in_channel";
      return findFault(sent) ?? { channel: team.channel, ts: addMessage(team, sent) };
    },
  ],
  "chat.update": [
    "chat:write",
    (team, { channel, ts, text, blocks }) => {
      // Unlike chat.postMessage, it takes no name.
      if (channel !== team.channel) return "channel_not_found";
      const message = team.messages.find((posted) => posted.ts === ts);
      const fault = message ? findFault({ text, blocks }) : "message_not_found";
      if (!fault) Object.assign(message, { text, blocks, updates: message.updates + 1 });
      return fault ?? { channel, ts };
    },
  ],
  "users.info": [
    "users:read",
    (team, sent) => {
      const user = team.users.get(sent.user);
      if (!user) return "user_not_found";
      return { user: team.scopes.includes("users:read.email") ? user : { ...user, profile: {} } };
    },
  ],
};

async function answerMethod(team, method: string, request: Request, now: number) {
  if (!METHODS[method]) return failed("unknown_method");
  const [scope, answer] = METHODS[method];
  if (scope && !team.scopes.includes(scope)) return failed("missing_scope");
  const wait = throttleMethod(team, method, now);
  if (wait) return failed("ratelimited", { status: 429, headers: { "retry-after": wait } });
  const form = Object.fromEntries(new URLSearchParams(await request.text()));
  const result = answer(team, { ...form, blocks: form.blocks && JSON.parse(form.blocks) });
  if (typeof result === "string") return failed(result);
  const headers = { "x-oauth-scopes": team.scopes.join() };
  return Response.json({ ok: true, ...result }, { headers });
}

async function answerWebhook(team, request: Request, now: number) {
  const wait = throttle(team, now);
  if (wait) return said("rate_limited", 429, { "retry-after": wait });
  const sent = await request.json().catch(() => null);
  const fault = sent ? findFault(sent) : "invalid_payload";
  if (!fault) addMessage(team, sent);
  return said(fault ?? "ok", fault ? 400 : 200);
}

/** A `response_url` takes five posts in 30 minutes, and replaces the message unless told not to. */
async function answerResponse(click, request: Request, now: number) {
  if (now > click.time + 30 * 60_000) return said("expired_url", 404);
  if (click.replies.length >= 5) return said("used_url", 404);
  const sent = await request.json();
  const fault = findFault(sent);
  if (fault) return said(fault, 400);
  if (sent.replace_original !== false) Object.assign(click.message, sent);
  click.replies.push(sent);
  return said("ok");
}

export function startSlack({ now = Date.now } = {}) {
  const [teams, clicks] = [[], new Map()];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const [, kind, name] = new URL(request.url).pathname.split("/");
      const bearer = request.headers.get("authorization");
      const team = {
        api: () => teams.find(({ token }) => bearer === `Bearer ${token}`),
        services: () => teams.find(({ webhook }) => webhook === request.url),
        actions: () => clicks.get(name)?.team,
      }[kind]?.();
      if (!team && kind === "api") return failed(bearer ? "invalid_auth" : "not_authed");
      if (!team) return said("no_service", 404);
      const call = { api: name, services: "webhook", actions: "reply" }[kind];
      team.calls.push(call);
      const trouble = await team.troubles[call]?.shift()?.();
      if (trouble) return trouble;
      if (kind === "api") return answerMethod(team, name, request, now());
      if (kind === "services") return answerWebhook(team, request, now());
      return answerResponse(clicks.get(name), request, now());
    },
  });
  const { origin, host } = server.url;

  /** A workspace with one channel, one app and one incoming webhook. */
  function newTeam() {
    const team = {
      id: newId("T"),
      channel: newId("C"),
      token: `xoxb-${hex(12)}`,
      secret: hex(16),
      webhook: `${origin}/services/${hex(12)}`,
      scopes: ["chat:write", "users:read", "users:read.email"],
      isInChannel: true,
      burst: 20,
      freeAt: 0,
      recent: {},
      users: new Map(),
      /** The channel, oldest first. An update changes a message in place. */
      messages: [],
      /** A method's name, "webhook" or "reply", for each request. */
      calls: [],
      /** By the same names: functions that run first, one a request, and may give its answer. */
      troubles: {},
      /** Sends a request to the app's request URL. `connect` sets it. */
      deliver: undefined,

      /** The user's id. */
      addUser(email: string, fields = {}) {
        const id = newId("U");
        const user = { id, team_id: team.id, is_email_confirmed: true, profile: { email } };
        team.users.set(id, { ...user, ...fields });
        return id;
      },
      async messageAbout(approvalId: string) {
        const find = () => team.messages.find(({ text }) => text.includes(approvalId));
        await until(find, "the message in Slack");
        return find();
      },
      /** The request that a click makes, by a user's id or address, and the replies to it. */
      prepareClick(message, action_id: "approve" | "deny", who: string, fields = {}) {
        const button = buttonsOf(message).find((element) => element.action_id === action_id);
        if (!button) throw new Error(`The message has no ${action_id} button`);
        const known = [...team.users.values()].find(({ profile }) => profile.email === who);
        const id = who.includes("@") ? (known?.id ?? team.addUser(who)) : who;
        const [name, replies] = [hex(12), []];
        clicks.set(name, { team, message, replies, time: now() });
        const payload = {
          type: "block_actions",
          user: { id, team_id: team.users.get(id)?.team_id },
          team: { id: team.id },
          channel: { id: team.channel },
          container: { type: "message", message_ts: message.ts, channel_id: team.channel },
          message,
          trigger_id: hex(12),
          response_url: `${origin}/actions/${name}`,
          actions: [{ type: "button", action_id, value: button.value, text: button.text }],
          ...fields,
        };
        const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
        return { body, headers: signedHeaders(team.secret, body, now()), replies };
      },
      /** Clicks, demands an acknowledgement within three seconds, and gives the reply's words. */
      async click(message, action_id: "approve" | "deny", who: string) {
        const click = team.prepareClick(message, action_id, who);
        const { status } = await team.deliver(click);
        if (status !== 200) throw new Error(`The click was answered with ${status}`);
        await until(() => click.replies.length > 0, "the reply to the click");
        return wordsOf(click.replies[0]);
      },
    };
    teams.push(team);
    return team;
  }

  const appOf = ({ token, secret }) => ({
    bot_token: token,
    signing_secret: secret,
    channel: "#approvals",
    api_url: `${origin}/api`,
  });

  return {
    url: origin,
    host,
    /** What a gateway needs in order to call this stand-in. */
    environment: { GATEHOUSE_ALLOW_HOSTS: host },
    newTeam,
    appOf,
    /** Connects a tenant to a new workspace, through its app or its webhook. */
    async connect(site: Site, { admin, tenant_id }, kind: "app" | "webhook" = "app", flags = {}) {
      const team = newTeam();
      const connection = kind === "app" ? appOf(team) : { webhook_url: team.webhook };
      await admin.setSettings({ slack: { ...connection, ...flags } });
      team.deliver = ({ body, headers }, to = site) =>
        (to.fetch ?? fetch)(new URL(`/slack/${tenant_id}/interactions`, to.url), {
          method: "POST",
          body,
          headers,
          signal: AbortSignal.timeout(3000),
        });
      return team;
    },
    stop: () => server.stop(true),
    [Symbol.asyncDispose]: () => server.stop(true),
  };
}
