import { expect, test } from "bun:test";
import { refundDesk } from "../support/approvals.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/serve.ts";
import { startSlack, wordsOf } from "../support/slack.ts";
import { OPERATOR_TOKEN, SECRET } from "../support/tenant.ts";
import { startWorker } from "../support/workerd.ts";

test("on Workers, an acknowledged click is finished by the next deployment, unasked", async () => {
  await using slack = startSlack();
  const storage = scratch();
  const secrets = { GATEHOUSE_SECRET: SECRET, GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN };
  const deploy = () => startWorker({ ...secrets, ...slack.environment }, undefined, storage);
  async function clickAndStop() {
    await using worker = await deploy();
    const desk = await refundDesk(worker);
    const team = await slack.connect(worker, desk);
    const message = await team.messageAbout(await desk.ask());
    const headers = { "retry-after": "3" };
    team.troubles = { "users.info": [() => new Response("", { status: 429, headers })] };
    const click = team.prepareClick(message, "approve", "one@example.com");
    expect((await team.deliver(click)).status).toBe(200);
    await until(async () => (await desk.admin.slackStatus()).failures.length > 0);
    return { click, message };
  }
  const { click, message } = await clickAndStop();
  expect(click.replies).toEqual([]);
  await using _next = await deploy();
  await until(() => click.replies.length > 0 && message.updates > 0, "the reply and the update");
  expect(wordsOf(click.replies[0])).toContain("You approved");
  expect(wordsOf(message)).toContain("Approved by one@example.com (slack)");
});
