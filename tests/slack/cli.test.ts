import { afterAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { refundDesk } from "../support/approvals.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse, PACKAGE, serve, until } from "../support/serve.ts";
import { startSlack, wordsOf } from "../support/slack.ts";

const slack = startSlack();
let site = await serve({ env: slack.environment });
afterAll(() => Promise.all([site.stop(), slack.stop()]));

async function newAdmin() {
  const desk = await refundDesk(site);
  const env = { GATEHOUSE_URL: site.url, GATEHOUSE_API_KEY: desk.api_key };
  const run = (args: string[], stdin = "") => gatehouse(["slack", ...args], { env, stdin });
  return { ...desk, env, run, team: slack.newTeam() };
}
const SETUP = ["setup", "--api-url", `${slack.url}/api`];

test("setup prints the manifest, stores the secrets and sends a test", async () => {
  const { run, team, tenant_id } = await newAdmin();
  team.isInChannel = false;
  const { stdout, stderr, code } = await run(SETUP, `${team.token}\r\n\r\n${team.secret}`);
  expect(JSON.parse(stdout)).toMatchObject({
    oauth_config: { scopes: { bot: team.scopes } },
    settings: { interactivity: { request_url: `${site.url}/slack/${tenant_id}/interactions` } },
  });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/stored.*not_in_channel.*\/invite/)]);

  team.isInChannel = true;
  expect((await run(["test"])).code).toBe(0);
  expect(wordsOf(team.messages[0])).toStartWith("Gatehouse is connected.");
  expect((await run(["checkpoint", "on"])).stdout).toMatch(/Daily checkpoint +on/);
  await until(() => team.messages.length === 2);
  await run(["remove"]);
  expect((await run([])).stdout).toContain("not set up");
});

test("at a terminal, setup asks for the secrets and does not show them", async () => {
  const { env, team } = await newAdmin();
  let screen = "";
  const child = Bun.spawn([...PACKAGE, "slack", ...SETUP], {
    env: { ...process.env, ...env },
    terminal: { data: (_, bytes) => (screen += Buffer.from(bytes)) },
  });
  for (const [prompt, secret] of [
    ["Token (not", team.token],
    ["Secret (not", team.secret],
  ]) {
    await until(() => screen.includes(prompt), prompt);
    child.terminal.write(`${secret}\r`);
  }
  expect(await child.exited).toBe(0);
  await until(() => screen.includes("Connected."));
  expect([team.token, team.secret].filter((secret) => screen.includes(secret))).toEqual([]);
});

test("a webhook's URL comes from a file or standard input, and never from an argument", async () => {
  const { run, team } = await newAdmin();
  const file = join(scratch(), "webhook.txt");
  writeFileSync(file, `\ufeff${team.webhook} \r\n`);
  const [saved, piped, typed, empty] = await Promise.all([
    run(["webhook", file]),
    run(["webhook"], team.webhook),
    run(["webhook", team.webhook]),
    run(["webhook"]),
  ]);
  expect([saved.code, piped.code, typed.code, empty.code]).toEqual([0, 0, 2, 2]);
  expect(team.messages).toHaveLength(2);
  expect(JSON.stringify([saved, piped, typed, site.output])).not.toContain("/services/");
});

test("a running gateway posts by itself, and the buttons work after it was killed", async () => {
  const desk = await refundDesk(site);
  const team = await slack.connect(site, desk);
  const message = await team.messageAbout(await desk.ask());
  expect(await team.click(message, "approve", "one@example.com")).toContain("needs 1 more");
  await until(() => wordsOf(message).includes("1 of 2"));
  await until(async () => (await desk.admin.slackStatus()).waiting === 0);

  await site.stop("SIGKILL");
  site = await serve({
    home: site.home,
    env: { ...slack.environment, PORT: new URL(site.url).port },
  });
  expect(await team.click(message, "approve", "two@example.com")).toContain("can go ahead");
  expect((await desk.refund()).effective_verdict).toBe("permit");
  await until(() => wordsOf(message).startsWith("Approved and used"));
  expect(team.messages).toHaveLength(1);
});
