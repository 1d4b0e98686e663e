import { afterAll, expect, test } from "bun:test";
import { startSlack } from "../support/slack.ts";
import { clientOf, newTenant, refusal } from "../support/tenant.ts";
import { startBoth } from "./support.ts";

const { slack, site, reported, chores, another, connected } = await startBoth();
afterAll(slack.stop);

test.each(["app", "webhook"])("no secret of the %s can be read anywhere", async (kind) => {
  const { team, admin, entries, asked } = await connected({ kind });
  await asked();
  const queries = ["tenants", "secrets", "outbox"].map((name) => ({
    sql: `SELECT * FROM ${name}`,
  }));
  const everything = JSON.stringify([
    await admin.setSettings({ slack: { show_arguments: true } }),
    await admin.getSettings(),
    await admin.slackStatus(),
    await entries(),
    await site.database.batch(queries, "read"),
    site.logged,
  ]);
  for (const secret of [team.token, team.secret, "/services/"]) {
    expect(everything).not.toContain(secret);
  }
  expect((await entries()).at(-1).settings.slack).toMatchObject({ kind, host: slack.host });
});

test("a faulty connection is refused by its field, is not quoted, and leaves the old one", async () => {
  const { team, admin } = await connected();
  const before = await admin.getSettings();
  const [app, narrow] = [
    slack.appOf(team),
    Object.assign(slack.newTeam(), { scopes: ["users:read"] }),
  ];
  for (const [sent, expected] of [
    ["SECRET", "slack must be null, or hold only"],
    [{ webhook: "SECRET" }, "slack.webhook must be null, or hold only"],
    [{ webhook_url: "SECRET" }, "slack.webhook_url must be one URL"],
    [{ webhook_url: "https://hooks.example.invalid/SECRET" }, "GATEHOUSE_ALLOW_HOSTS"],
    [{ webhook_url: `http://me:SECRET@${slack.host}/` }, "must not hold a user name"],
    [{ ...app, webhook_url: team.webhook }, "slack.bot_token is for an app"],
    [{ ...app, bot_token: "xoxp-SECRET" }, "starts with xoxb-"],
    [{ ...app, bot_token: "xoxb-SECRET" }, "invalid_auth"],
    [{ ...app, signing_secret: "SECRET" }, "the app's Signing Secret"],
    [{ ...app, signing_secret: team.token }, "the app's Signing Secret"],
    [{ ...app, channel: undefined }, "slack.channel is required"],
    [{ ...app, api_url: "https://api.example.invalid/SECRET" }, "GATEHOUSE_ALLOW_HOSTS"],
    [{ api_url: app.api_url }, "slack.bot_token is required"],
    [{ ...before.slack, channel: "SECRET" }, "slack.channel is not this connection's"],
    [{ webhook_url: team.webhook, channel: "ops" }, "slack.channel is not this connection's"],
    [{ kind: "webhook" }, "slack.kind is not this connection's"],
    [slack.appOf(narrow), "lacks chat:write, users:read.email"],
  ]) {
    const refused = await refusal(admin.setSettings({ slack: sent, permit_ttl_seconds: 5 }));
    expect(refused.error).toContain(expected);
    expect(JSON.stringify(refused)).not.toContain("SECRET");
  }
  expect(await admin.getSettings()).toEqual(before);
});

test.each(["app", "webhook"])(
  "settings with the %s can be sent back as they came",
  async (kind) => {
    const { team, admin, asked } = await connected({ kind });
    const settings = await admin.getSettings();
    expect(await admin.setSettings(settings)).toEqual(settings);
    const edited = { ...settings, slack: { ...settings.slack, show_arguments: kind !== "app" } };
    expect(await admin.setSettings(edited)).toEqual(edited);
    expect(team.messages).toEqual([(await asked()).message]);
  },
);

test("the flags change alone and outlast new secrets; other settings leave Slack be", async () => {
  const { team, admin, asked } = await connected();
  await admin.setSettings({ slack: { show_arguments: false } });
  await admin.setSettings({ slack: slack.appOf(team) });
  await admin.setSettings({ permit_ttl_seconds: 5 });
  expect(JSON.stringify((await asked()).message)).not.toContain("amount");
});

test("null erases the secrets, and ends both messages and clicks", async () => {
  const { team, admin, asked, ask, tenant_id } = await connected();
  const { message } = await asked();
  await ask({ action_target: "order-8" });
  expect((await admin.setSettings({ slack: null })).slack).toBeNull();
  await chores();
  expect(team.messages).toHaveLength(1);
  const query = { sql: "SELECT sealed FROM secrets WHERE tenant_id = ?", args: [tenant_id] };
  expect(await site.database.batch([query], "read")).toEqual([[[null]]]);
  const click = team.prepareClick(message, "approve", "one@example.com");
  expect((await team.deliver(click)).status).toBe(401);
  for (const call of [
    admin.testSlack,
    () => admin.setSettings({ slack: { show_arguments: true } }),
  ]) {
    expect((await refusal(call())).code).toBe("SLACK_NOT_CONNECTED");
  }
});

test("a revoked admin key causes no call to Slack", async () => {
  const { admin, withRole } = await newTenant(site);
  const [second, team] = [await withRole("admin"), slack.newTeam()];
  const elsewhere = clientOf(await another(), second.key.api_key);
  await elsewhere.setSettings({ permit_ttl_seconds: 5 });
  await admin.revokeKey({ id: second.key.id });
  expect((await refusal(elsewhere.setSettings({ slack: slack.appOf(team) }))).status).toBe(401);
  expect(team.calls).toEqual([]);
});

test("a webhook that cannot be reached is named by its host alone", async () => {
  const gone = startSlack();
  const own = await another(gone.environment);
  const desk = await newTenant(own);
  await gone.connect(own, desk, "webhook");
  await gone.stop();
  const refused = await refusal(desk.admin.testSlack());
  expect(refused).toMatchObject({
    status: 502,
    error: `Slack at ${gone.host} could not be reached.`,
  });
  expect(JSON.stringify([own.logged, reported])).not.toContain("/services/");
});
