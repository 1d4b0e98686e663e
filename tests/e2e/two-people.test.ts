/** The whole approval loop on the compiled executable, with curl, Slack and a browser. */
import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../src/proof/index.ts";
import { claimsOf } from "../../src/proof/jws.ts";
import { REFUND, refundDesk } from "../support/approvals.ts";
import { hasChromium, startBrowser } from "../support/browser.ts";
import { executable } from "../support/executable.ts";
import { hasProgram } from "../support/outside.ts";
import { logIn, startProvider } from "../support/provider.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse, serve, until } from "../support/serve.ts";
import { startSlack, wordsOf } from "../support/slack.ts";

test.skipIf(!hasChromium || !hasProgram("curl"))(
  "one person approves in Slack and another in a browser, for one permit that the export proves",
  async () => {
    const [program, cwd] = [[await executable()], scratch()];
    await using slack = startSlack();
    using provider = await startProvider();
    await using browser = await startBrowser();
    await using site = await serve({
      program,
      env: { ...slack.environment, ...provider.environment },
    });
    provider.allow(`${site.url}/console/callback`);
    const desk = await refundDesk(site, { reviewerSources: ["oidc", "slack"] });
    const team = await slack.connect(site, desk);
    const bearer = `Authorization: Bearer ${(await desk.withRole("agent")).key.api_key}`;
    const curl = () =>
      Bun.$`curl -s ${site.url}/api/v1/evaluate -H ${bearer} -d ${JSON.stringify(REFUND)}`.json();

    const { code, approval } = await curl();
    expect([code, (await curl()).approval.id]).toEqual(["REQUIRE_APPROVAL", approval.id]);
    const message = await team.messageAbout(approval.id);
    await team.click(message, "approve", "one@example.com");
    expect((await curl()).code).toBe("REQUIRE_APPROVAL");

    const page = await browser.newPage();
    await page.goto(approval.url);
    await page.getByRole("link", { name: "single sign-on" }).click();
    await logIn(page, "two@example.com");
    await page.waitForURL(approval.url);
    expect(await page.locator("main").innerText()).toMatch(/amount\s+250.*one@example\.com/s);
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("The agent gets one permit").waitFor();
    await until(() => wordsOf(message).includes("two@example.com"), "Slack to show the review");
    expect(team.messages).toHaveLength(1);

    const [permit, again] = [await curl(), await curl()];
    expect([permit.effective_verdict, again.code]).toEqual(["permit", "REQUIRE_APPROVAL"]);
    expect(again.approval.id).not.toBe(approval.id);
    await team.messageAbout(again.approval.id);

    await desk.admin.setSettings({ members: { "two@example.com": "auditor" } });
    for (const path of ["activity", "if-enforced", "delegations", `entries/${permit.seq}`]) {
      expect((await page.goto(`${site.url}/console/${desk.tenant_id}/${path}`)).status()).toBe(200);
    }

    const env = { GATEHOUSE_URL: site.url, GATEHOUSE_API_KEY: desk.api_key };
    const run = (...args) => gatehouse(args, { program, env, cwd });
    const [exported, keys] = await Promise.all([run("export"), run("jwks")]);
    await site.stop();
    writeFileSync(join(cwd, "ledger.jsonl"), exported.stdout);
    writeFileSync(join(cwd, "jwks.json"), keys.stdout);
    expect((await run("verify", "ledger.jsonl", "--keys", "jwks.json")).code).toBe(0);

    const lines = exported.stdout.trim().split("\n").slice(1);
    const entries = lines.map((line) => claimsOf(JSON.parse(line).receipt));
    const people = ["slack:one@example.com", "oidc:two@example.com"];
    const exactly = {
      approval_id: approval.id,
      agent_id: "a",
      action_type: "refund",
      args_digest: digest({ amount: 250 }),
    };
    expect(entries.filter(({ kind }) => kind === "review")).toMatchObject(
      people.map((reviewer) => ({
        ...exactly,
        reviewer,
        verdict: "approve",
        action_target: "order-7",
      })),
    );
    expect(entries.filter(({ effective_verdict }) => effective_verdict === "permit")).toMatchObject(
      [{ ...exactly, approved_by: people, id: permit.evaluation_id }],
    );
  },
  240_000,
);
