/** What Slack costs a decision that opens an approval, and how soon messages and replies arrive. */
import { refundDesk } from "../support/approvals.ts";
import { serve } from "../support/serve.ts";
import { startSlack } from "../support/slack.ts";

/** Under the 50 updates a minute that Slack allows. */
const ROUNDS = 45;

async function spin(isDone: () => unknown) {
  while (!isDone()) await Bun.sleep(1);
}

export async function run() {
  await using slack = startSlack();
  await using site = await serve({ env: slack.environment });
  const desks = {};
  for (const name of ["no Slack", "Slack hanging", "Slack answering"]) {
    desks[name] = await refundDesk(site);
  }
  const hanging = await slack.connect(site, desks["Slack hanging"]);
  const { promise, resolve } = Promise.withResolvers();
  hanging.troubles = { "chat.postMessage": Array(ROUNDS).fill(() => promise) };
  const team = Object.assign(await slack.connect(site, desks["Slack answering"]), {
    burst: ROUNDS,
  });

  const samples = {};
  const note = (name: string, since: number) => {
    samples[name] = [...(samples[name] ?? []), performance.now() - since];
  };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, desk] of Object.entries(desks)) {
      await Bun.sleep(30);
      const asked = performance.now();
      const id = await desk.ask({ action_target: `order-${round}` });
      note(`evaluate, ${name}`, asked);
      if (name !== "Slack answering") {
        await (await desk.reviewer("one")).deny({ id });
        continue;
      }
      await spin(() => team.messages[round]);
      note("from evaluate to the message", asked);
      const click = team.prepareClick(team.messages[round], "deny", "one@example.com");
      const clicked = performance.now();
      await team.deliver(click);
      note("from a click to its acknowledgement", clicked);
      await spin(() => click.replies[0]);
      note("from a click to its reply", clicked);
    }
  }
  resolve();
  for (const [name, times] of Object.entries(samples)) {
    const sorted = times.toSorted((a, b) => a - b).map((time) => time.toFixed(1));
    console.log(`${name}: median ${sorted[ROUNDS >> 1]} ms, slowest ${sorted.at(-1)} ms`);
  }
}
