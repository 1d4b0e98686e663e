/** The official client and the reference filesystem server, with the executable in every other role. */
import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, reference } from "../agents/support.ts";
import { executable } from "../support/executable.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse, ROOT, serve, until } from "../support/serve.ts";

test("reads are free, other directories are refused, a write waits, and the run verifies offline", async () => {
  const [program, cwd] = [[await executable()], scratch()];
  const [work, payroll] = [join(cwd, "work"), join(cwd, "payroll.csv")];
  const notes = join(work, "notes.txt");
  mkdirSync(work);
  writeFileSync(notes, "first");
  writeFileSync(payroll, "private");
  const starter = readFileSync(join(ROOT, "docs/examples/mcp-files.yaml"), "utf8");
  writeFileSync(join(cwd, "policy.yaml"), starter.replaceAll("/srv", cwd));

  await using gateway = await serve({ program });
  const [adminKey, agentKey] = gateway.output.stdout.match(/aps_live_\w+/g);
  const as = (key) => ({ GATEHOUSE_URL: gateway.url, GATEHOUSE_API_KEY: key });
  async function run(line, key = adminKey) {
    const { code, stdout, stderr } = await gatehouse(line.split(" "), {
      program,
      cwd,
      env: as(key),
    });
    expect([code, code === 0 ? "" : stderr]).toEqual([0, ""]);
    return stdout;
  }
  await run("delegate owner assistant --scope mcp:files");
  await run("policy apply policy.yaml");
  const [reviewerKey] = /aps_live_\w+/.exec(await run("keys create reviewer --name reviewer"));

  {
    // The server itself may reach the payroll, so only the gateway can be what refuses it.
    const command = [...program, "mcp", "--name", "files", "--", ...reference("filesystem"), cwd];
    await using mcp = await connect("sessions", { command, env: as(agentKey) });
    expect(await mcp.call("read_text_file", { path: notes })).toEqual({
      text: "first",
      isError: false,
    });
    expect(await mcp.call("read_text_file", { path: `${work}/../payroll.csv` })).toEqual({
      text: expect.stringContaining("outside-the-directory"),
      isError: true,
    });

    const draft = join(work, "draft.txt");
    const writing = mcp.call("write_file", { path: draft, content: "second" });
    const pending = async () =>
      /[\da-f]{8}-[\da-f]{4}-4[\da-f-]+/.exec(await run("approvals --json"))?.[0];
    await until(pending, "the request for approval");
    expect(existsSync(draft)).toBe(false);
    await run(`approve ${await pending()}`, reviewerKey);
    expect([(await writing).isError, readFileSync(draft, "utf8")]).toEqual([false, "second"]);
  }

  const ledger = await run("export");
  writeFileSync(join(cwd, "ledger.jsonl"), ledger);
  writeFileSync(join(cwd, "jwks.json"), await run("jwks"));
  await gateway.stop();
  expect(await run("verify ledger.jsonl --keys jwks.json")).toStartWith("Valid export");

  const claimsOf = (line) =>
    JSON.parse(Buffer.from(JSON.parse(line).receipt.split(".")[1], "base64url"));
  const steps = ledger
    .trim()
    .split("\n")
    .slice(1)
    .map(claimsOf)
    .map(({ kind, code, status }) => code ?? status ?? kind);
  const path = steps.filter((step) => /^([A-Z_]+|redemption|success)$/.test(step));
  expect(path.filter((step) => step !== "success").join(" ")).toBe(
    "PERMITTED redemption DENIED REQUIRE_APPROVAL PERMITTED redemption",
  );
  expect(path.filter((step) => step === "success")).toHaveLength(2);
});
