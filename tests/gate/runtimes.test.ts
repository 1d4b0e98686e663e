/** The library as its users get it: built, imported by name, and run on each runtime. */
import { describe, expect, test } from "bun:test";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import * as gate from "../../src/gate/index.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse, serve } from "../support/serve.ts";
import { attestation, transaction } from "./records.ts";
import { exercise } from "./scenario.js";
import { hash, privateKey, publicKey } from "./support.ts";

const root = join(import.meta.dir, "../..");
const project = scratch();
const write = (name, text) => writeFileSync(join(project, name), text);

const installed = join(project, "node_modules/gatehouse");
const tsc = [process.execPath, join(root, "node_modules/.bin/tsc")];
mkdirSync(installed, { recursive: true });
for (const path of ["package.json", "src", "node_modules/valibot"]) {
  cpSync(join(root, path), join(installed, path), { recursive: true });
}
output(...tsc, "--project", join(root, "tsconfig.lib.json"), "--outDir", join(installed, "lib"));

symlinkSync(join(root, "node_modules/hono"), join(project, "node_modules/hono"));
write("package.json", '{"type":"module"}');
for (const name of ["scenario.js", "typed.ts"])
  cpSync(join(import.meta.dir, name), join(project, name));
const IMPORTS = 'import * as gate from "gatehouse/gate"; import { exercise } from "./scenario.js";';
write("print.js", `${IMPORTS} console.log(await exercise(gate));`);
write(
  "worker.js",
  `${IMPORTS} export default { fetch: async () => new Response(await exercise(gate)) };`,
);

function output(...command) {
  return outputWith({}, ...command);
}

async function refundsGateway() {
  const gateway = await serve();
  const [GATEHOUSE_API_KEY] = /aps_live_\w+/.exec(gateway.output.stdout);
  const env = { GATEHOUSE_URL: gateway.url, GATEHOUSE_API_KEY };
  const cwd = join(root, "docs/examples");
  const setup = readFileSync(join(cwd, "refunds.yaml"), "utf8").matchAll(/^# +gatehouse (.*)$/gm);
  for (const [, line] of setup) await gatehouse(line.split(" "), { env, cwd });
  return { ...gateway, env };
}

function outputWith(settings, ...command) {
  const env = {
    ...settings,
    PATH: process.env.PATH,
    ATRIB_PRIVATE_KEY: Buffer.from(privateKey).toString("hex"),
    DENO_DIR: join(project, "deno"),
    DENO_NO_UPDATE_CHECK: "1",
  };
  const { stdout, stderr, exitCode } = Bun.spawnSync(command, { cwd: project, env });
  expect([exitCode, exitCode === 0 ? "" : `${stdout}${stderr}`]).toEqual([0, ""]);
  return stdout.toString().trim();
}

describe("the same bytes are signed on", async () => {
  const expected = await exercise(gate);
  const deno = join(root, "node_modules/.bin/deno");

  test("the source, where the scenario does what it says", () => {
    expect(JSON.parse(expected).statuses).toEqual(["executed", "policy_error", "executed"]);
  });
  test("Node", () => expect(output("node", "print.js")).toBe(expected));
  test("Bun", () => expect(output(process.execPath, "print.js")).toBe(expected));
  test.skipIf(!existsSync(deno))("Deno, with no permission", () => {
    expect(output(deno, "run", "--no-prompt", "print.js")).toBe(expected);
  });
  test("workerd", async () => {
    const built = await Bun.build({ entrypoints: [join(project, "worker.js")], target: "node" });
    const workerd = new Miniflare({
      cf: false,
      modules: [{ type: "ESModule", path: "worker.js", contents: await built.outputs[0].text() }],
      compatibilityDate: "2026-04-01",
      compatibilityFlags: ["nodejs_compat"],
    });
    try {
      expect(await (await fetch(await workerd.ready)).text()).toBe(expected);
    } finally {
      await workerd.dispose();
    }
  });
});

test("a strict TypeScript project needs no other declarations", () => {
  const compilerOptions = { strict: true, module: "nodenext", types: [], noEmit: true };
  write("tsconfig.json", JSON.stringify({ compilerOptions, files: ["typed.ts"] }));
  expect(output(...tsc, "--project", project)).toBe("");
});

test("the exports stay", () => {
  expect(Object.keys(gate).sort().join(" ")).toBe(
    [
      "ACTION_GATE_DECISION_EVENT_TYPE_URI ACTION_GATE_DECISION_SCHEMA",
      "ACTION_GATE_OUTCOME_EVENT_TYPE_URI ACTION_GATE_OUTCOME_SCHEMA",
      "DEFAULT_ACTION_GATE_SERVER_URL InvalidEvidence buildActionGateDecisionEntry",
      "buildActionGateOutcomeEntry computeProtectedMcpBinding createActionChain",
      "createMemoryProtectedMcpPermitStore createProtectedMcpExecutor creatorKeyFor",
      "digestCanonical hashCanonical joinGateway recordHashFor requireCorroborated requirePermit requireTrustedTransaction",
      "resolveActionGatePrivateKey runGatedAction signActionGateDecision signActionGateOutcome",
      "verifyActionGateRun verifySavedRun",
    ].join(" "),
  );
});

describe("each example in docs/library.md prints what its comments say", () => {
  const targetRecordHash = hash("delivery note");
  const attestations = [1, 2].map((signer) => attestation(signer, targetRecordHash));
  write(
    "order.json",
    JSON.stringify({ record: transaction([1, 2]), targetRecordHash, attestations }),
  );
  write("partners.json", JSON.stringify([publicKey(1), publicKey(2)]));

  const manual = readFileSync(join(root, "docs/library.md"), "utf8");
  const examples = [...manual.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
  test("there are seven", () => expect(examples).toHaveLength(7));
  test.each(examples)("example %#", async (code) => {
    write("example.js", code);
    await using gateway = code.includes("GATEHOUSE_URL") ? await refundsGateway() : null;
    const printed = [...code.matchAll(/^console\.log.*; \/\/ (.*)$/gm)].map(([, line]) => line);
    expect(outputWith(gateway?.env, "node", "example.js")).toBe(printed.join("\n"));
  });
});
