/** Rules and approvals from the command line. */
import { afterAll, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { refundDesk } from "../support/approvals.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse, launch, PACKAGE, ROOT, serve, until } from "../support/serve.ts";

const server = await serve({ env: { GATEHOUSE_LOG: "errors" } });
afterAll(() => server.stop());

async function setUp() {
  const desk = await refundDesk(server, { approvals: 1, description: "a\u00a0b\tc\n\u202e" });
  const cwd = scratch();
  const env = { GATEHOUSE_URL: server.url, GATEHOUSE_API_KEY: desk.api_key };
  const run = (line: string, ...more: string[]) =>
    gatehouse([...line.split(" "), ...more], { cwd, env });
  const agentKey = (await desk.withRole("agent")).key.api_key;
  async function gated(script: string, ...flags: string[]) {
    const action = [
      "--action",
      "refund",
      "--scope",
      "billing",
      "--args",
      '{"amount":250}',
      ...flags,
    ];
    const running = launch(
      [...PACKAGE, "run", ...action, "--", "sh", "-c", script],
      { ...env, GATEHOUSE_API_KEY: agentKey },
      cwd,
    );
    await until(() => running.output.stderr.includes("\n"));
    return { ...running, id: /request (\w{8})/.exec(running.output.stderr)[1] };
  }
  return { ...desk, run, gated, cwd, env };
}

test("run waits for a person, who sees the command, then redeems, runs and reports", async () => {
  const { run, gated, entries, cwd } = await setUp();
  await using command = await gated('touch ran; echo "key:$GATEHOUSE_API_KEY"; exit 7 # \u202e');
  expect((await run("approvals")).stdout).toContain(`${command.id}  pending  0 of 1`);
  expect(existsSync(join(cwd, "ran"))).toBe(false);
  expect((await run(`approve ${command.id}`)).stdout).toMatch(
    /for +owner@example.com.*"amount": 250.*touch ran.*\\u\{202e\}.*Approved/s,
  );
  await command.child.exited;
  expect([await command.stop(), command.output.stdout]).toEqual([7, "key:\n"]);
  expect((await entries()).slice(-3)).toMatchObject([
    { code: "PERMITTED" },
    { kind: "redemption" },
    { status: "failure" },
  ]);
});

test("a denied or unanswered command never runs, and says why", async () => {
  const { gated, cwd, env } = await setUp();
  await using impatient = await gated("touch ran", "--wait", "0");
  await using denied = await gated("touch ran");
  expect(denied.id).toBe(impatient.id);
  await Bun.$`npm run --silent deny -- ${denied.id} --reason "not today"`
    .cwd(ROOT)
    .env({ ...process.env, ...env })
    .quiet();
  for (const [command, why] of [
    [impatient, "make the same request again"],
    [denied, "admin denied this: not today"],
  ]) {
    await command.child.exited;
    expect([await command.stop(), command.output.stderr]).toEqual([
      3,
      expect.stringContaining(why),
    ]);
  }
  expect(existsSync(join(cwd, "ran"))).toBe(false);
});

test("apply shows what changes, and a fault or a failing test leaves the old policy", async () => {
  const { run, cwd, admin } = await setUp();
  const write = (text) => writeFileSync(join(cwd, "p.yaml"), text);
  const shown = (await run("policy")).stdout;
  write(shown);
  expect((await run("policy apply p.yaml")).stdout).toContain("Nothing changed");
  write(shown.replace("effect:", "efect:"));
  expect(await run("policy apply p.yaml")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("p.yaml:4: efect is not a key"),
  });
  write(
    `${shown}tests:\n  - { name: small, action: refund, args: { amount: 500 }, expect: allow }\n`,
  );
  expect(await run("policy test p.yaml")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('"small" expected allow, and got approval'),
  });
  expect((await run("policy apply p.yaml")).code).toBe(3);
  expect((await admin.getPolicy()).version).toBe(1);

  write(shown.replace("approvals: 1", "approvals: 2"));
  expect((await run("policy apply p.yaml")).stdout).toMatch(
    /- approvals: 1\n\+ approvals: 2\n.*counts local.*Applied version 2/s,
  );
});
