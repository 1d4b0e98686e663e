/** `gatehouse doctor` tries each protection, and its fixes mend what it finds. */
import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasProgram } from "../support/outside.ts";
import { developer } from "./developer.ts";
import { closedUrl, desk, listeningGateway } from "./support.ts";

const gateway = await listeningGateway();

async function patient(...programs: string[]) {
  const person = await developer();
  for (const name of programs)
    writeFileSync(join(person.bin, name), "#!/bin/sh\n", { mode: 0o755 });
  async function examine(env = {}) {
    const { code, stdout } = await person.run("gatehouse doctor --json", { env });
    const { checks } = JSON.parse(stdout);
    expect(code).toBe(checks.some(({ status }) => status === "broken") ? 3 : 0);
    return Object.fromEntries(checks.map((one) => [one.check, one]));
  }
  /** Expects a finding, runs the command that its fix quotes, and expects that to have helped. */
  async function mends(check: string, detail: string) {
    const finding = (await examine())[check];
    expect([finding.status === "ok", finding.detail]).toEqual([
      false,
      expect.stringContaining(detail),
    ]);
    await person.sh(/"(gatehouse .*?)"/.exec(finding.fix)[1]);
    expect((await examine())[check]).toMatchObject({ status: "ok" });
  }
  return { ...person, examine, mends };
}

describe.concurrent("the hook", () => {
  test("is missing, or is another repository's, or only the project's", async () => {
    const { sh, mends } = await patient("claude", "gemini", "opencode");
    await sh(
      "gatehouse hook install opencode --project; git init -q ../other; cd ../other; gatehouse hook install gemini",
    );
    await mends("claude-code", "no hook in this repository");
    await mends("gemini", "no hook in this repository");
    await mends("opencode", "Only the project");
  });

  test("names a program that has gone, or one that lets everything through", async () => {
    const { sh, mends } = await patient();
    const installCopy =
      'ln "$(command -v gatehouse)" ../gatehouse; ../gatehouse hook install copilot; rm ../gatehouse';
    await sh(installCopy);
    await mends("copilot", "not found");
    await sh(`${installCopy}; cp /bin/true ../gatehouse`);
    await mends("copilot", "let a write");
  });

  test.each([
    "touch ran; /bin/gatehouse hook claude-code",
    "gatehouse hook claude-code; touch ran",
    "gatehouse hook claude-code --in ROOT --in $(>ran)",
    'gatehouse hook claude-code --agent "$(touch ran)"',
  ])("came with the clone, and so is not run: %s", async (line) => {
    const { sh, mends, root } = await patient();
    await sh("gatehouse hook install claude-code; mkdir .claude");
    const command = line.replace("ROOT", root);
    const hooks = { PreToolUse: [{ hooks: [{ type: "command", command }] }] };
    writeFileSync(join(root, ".claude/settings.json"), JSON.stringify({ hooks }));
    await mends("claude-code", "was not run");
    expect(await sh("ls")).toBe("");
  });

  test("asks a gateway, and needs a key or a CI job's tenant", async () => {
    const { sh, examine } = await patient();
    await sh(`gatehouse hook install gemini --url ${await closedUrl()}`);
    expect((await examine()).gemini.detail).toContain("with no key");
    expect((await examine({ GATEHOUSE_TENANT: "tenant" })).gemini.status).toBe("ok");
  });

  test("is not trusted by Codex, is switched off, or is in a spoilt file", async () => {
    const { sh, mends, examine } = await patient();
    await sh("gatehouse hook install codex claude-code gemini; rm ~/.codex/config.toml");
    await mends("codex", "does not trust");
    await sh(
      `mkdir .claude; echo '{"disableAllHooks": true}' > .claude/settings.local.json; echo { > ~/.gemini/settings.json`,
    );
    expect(await examine()).toMatchObject({
      "claude-code": { status: "broken", fix: expect.stringContaining("settings.local.json") },
      gemini: { status: "broken", detail: expect.stringContaining("not valid JSON") },
    });
  });
});

test.concurrent("the push guard is tried with a push, which leaves the repository as it was", async () => {
  const { sh, mends, examine } = await patient();
  const objects = await sh("find .git/objects");
  await mends("push guard", "Only a cage");
  expect(await sh("find .git/objects")).toBe(objects);
  await sh("chmod -x .git/hooks/pre-push");
  await mends("push guard", "let a changed workflow through");
  await sh("git config core.hooksPath .husky/_");
  expect((await examine())["push guard"]).toMatchObject({
    status: "broken",
    fix: expect.stringContaining(".husky/pre-push"),
  });
});

test.concurrent("the gateway and the key are tried", async () => {
  const [{ examine }, tenant] = [
    await patient(),
    await desk(gateway, [{ id: "all", effect: "allow", action: "tool:*" }]),
  ];
  const keyIs = async (GATEHOUSE_API_KEY) =>
    (await examine({ ...tenant.env, GATEHOUSE_API_KEY })).key;
  const broken = (text) => ({ status: "broken", detail: expect.stringContaining(text) });
  expect((await examine()).gateway.status).toBe("off");
  expect((await examine({ GATEHOUSE_URL: await closedUrl() })).gateway).toMatchObject(
    broken("nothing is listening"),
  );
  expect(await examine(tenant.env)).toMatchObject({
    gateway: { status: "ok" },
    key: { status: "ok" },
  });
  expect(await keyIs("")).toMatchObject(broken("not set"));
  expect(await keyIs("mistyped")).toMatchObject(broken("Invalid or revoked"));
  expect(await keyIs(tenant.gateKey)).toMatchObject(broken("role is gate"));
  await tenant.admin.setPolicy({ rules: [{ id: "none", effect: "deny" }] });
  expect(await keyIs(tenant.agentKey)).toMatchObject(broken("would be denied"));
  await tenant.admin.freeze();
  expect(await keyIs(tenant.agentKey)).toMatchObject(broken("frozen"));
});

test.concurrent.skipIf(!hasProgram("bwrap"))("isolation is tried", async () => {
  expect((await (await patient()).examine()).isolation.status).toBe("ok");
  const { examine, bin } = await patient("bwrap");
  writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho No permissions >&2; exit 1\n");
  expect((await examine()).isolation).toMatchObject({
    status: "off",
    fix: expect.stringContaining("user namespaces"),
  });
});
