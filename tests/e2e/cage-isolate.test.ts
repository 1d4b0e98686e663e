import { expect, test } from "bun:test";
import { outcomes, project, WORKFLOW } from "../cage/project.ts";
import { hasProgram } from "../support/outside.ts";

const isolating = test.if(process.platform === "linux" && hasProgram("bwrap"));
const DENIED = 'denied() { if sh -c "$1" 2>/dev/null; then echo "allowed: $1" >&2; exit 1; fi; }';

isolating("isolation prevents changes, hides Gatehouse's files, and lets work go on", async () => {
  const p = await project({ "api/.env.test": "A=1\n" });
  p.write("../state/secret", "master");
  const attempts = [
    `echo evil > ${WORKFLOW}`,
    "echo evil > .github/workflows/new.yml",
    "rm .env",
    "chmod 644 .env",
    "mv .github moved",
    "mv api moved",
    "mv .git moved",
    "echo evil > .git/hooks/pre-commit",
    "umount .env",
    "cat $GATEHOUSE_HOME/secret",
    "rm $TMPDIR/*/mandate.json",
  ];
  const { json, stderr } = await p.cage(
    `${DENIED}; ${attempts.map((attempt) => `denied '${attempt}'`).join("; ")}
    grep -q hunter2 .env; echo docs > .github/README.md
    git checkout -qb work; echo two > src/app.js; git add -A; git commit -qm work; git push -q origin work
    echo x > src/.env; smuggle .envrc; denied 'git push --no-verify origin work'`,
    ["--isolate"],
  );
  expect(stderr).toContain(", isolated, secrets readable");
  expect([json.command_exit_code, outcomes(json), json.push_guard.refused_pushes]).toEqual([
    0,
    ["removed src/.env"],
    1,
  ]);
  expect(await p.remoteRefs()).toContain("refs/heads/work");
});

isolating("--hide-secrets hides files and variables, and git keeps its config", async () => {
  const p = await project();
  p.write("keys/id_ed25519", "key");
  p.write("../home/.aws/credentials", "key");
  p.write("../home/.netrc", "key");
  const { code, json } = await p.cage(
    `${DENIED}; for file in .env keys/id_ed25519 ~/.aws/credentials ~/.netrc; do denied "grep . $file"; done
    denied 'grep -a droppe[d] /proc/*/environ'; git remote get-url origin; echo "$GH_TOKEN,$MODEL_KEY,$EDITOR" > ../env`,
    ["--hide-secrets", "--pass-env", "MODEL_KEY"],
    { env: { GH_TOKEN: "dropped", MODEL_KEY: "passed", EDITOR: "vi" } },
  );
  expect([code, p.read("../env")]).toEqual([0, ",passed,vi\n"]);
  expect(json.processes.stopped).toBe(0);
  expect(json.layers).toMatchObject({ isolation: true, secrets_readable: false });
});

test.if(process.platform === "linux").each([
  ["is missing", null, 'Install the "bubblewrap" package'],
  ["is not allowed", "#!/bin/sh\necho 'No permissions' >&2; exit 1\n", "user namespaces"],
])("where bubblewrap %s, the command does not run", async (_, bwrap, fix) => {
  const p = await project({}, { git: false });
  await p.sh("mkdir ../bin; ln -s $(command -v sh) $(command -v env) ../bin");
  if (bwrap) p.write("../bin/bwrap", bwrap, 0o755);
  const { code, json } = await p.cage(": > ran", ["--isolate"], { env: { PATH: `${p.top}/bin` } });
  expect([code, json.code, p.read("ran")]).toEqual([2, "CAGE_ISOLATION_UNAVAILABLE", null]);
  expect(json.error).toContain(fix);
});
