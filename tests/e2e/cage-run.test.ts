import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { isAlive, outcomes, project, until, WORKFLOW } from "../cage/project.ts";

const stateOf = (p) => join(p.top, "state/cage", fs.readdirSync(join(p.top, "state/cage"))[0]);

test("a clean run passes on the command's output and exit code, and any word after --", async () => {
  const p = await project();
  p.write("../bin/check", '#!/bin/sh\necho "$@"; exit 7\n', 0o755);
  const env = { PATH: `${p.top}/bin:${p.env.PATH}` };
  expect(await p.run(["cage", "--", "check", "--json", "--", "x"], { env })).toMatchObject({
    code: 7,
    stdout: "--json -- x\n",
  });
  expect((await p.cage("kill -USR2 $$")).code).toBe(process.platform === "linux" ? 140 : 159);
  expect((await p.run(["cage", "true"])).stderr).toContain('put the command after "--"');
  expect((await p.run(["cage", "--json", "--", "absent"])).json.code).toBe("CAGE_SPAWN_FAILED");
});

test("the command gets the agent's key, and no other secret of Gatehouse", async () => {
  const p = await project();
  const secrets = {
    GATEHOUSE_API_KEY: "admin",
    GATEHOUSE_SECRET: "master",
    GATEHOUSE_OPERATOR_TOKEN: "operator",
  };
  const script = "env | grep ^GATEHOUSE_ | grep -v -e _HOME -e _RUN | sort > ../env";
  await p.cage(script, [], {
    env: { ...secrets, GATEHOUSE_AGENT_KEY: "agent", GATEHOUSE_URL: "url" },
  });
  expect(p.read("../env")).toBe(
    "GATEHOUSE_API_KEY=agent\nGATEHOUSE_CAGE_SESSION=1\nGATEHOUSE_URL=url\n",
  );
  await p.cage(script, [], { env: secrets });
  expect(p.read("../env")).toBe("GATEHOUSE_CAGE_SESSION=1\n");
});

test("nor does the git that the cage runs beside the command, which could read its environment", async () => {
  const p = await project();
  const spy = `#!/bin/sh\n[ ! -e $TOP/started ] || env >> $TOP/seen\nexec ${Bun.which("git")} "$@"\n`;
  p.write("../bin/git", spy, 0o755);
  const secrets = { GATEHOUSE_SECRET: "s3cret", LIBSQL_AUTH_TOKEN: "s3cret" };
  await p.cage("touch ../started", [], { env: { ...secrets, PATH: `${p.top}/bin:${p.env.PATH}` } });
  expect(p.read("../seen")).toContain("GIT_DIR=");
  expect(p.read("../seen")).not.toContain("s3cret");
});

test.each([
  [".cage.yml", ".cage.yml is not read; rename it"],
  [".cage.yaml", 'no file yet matches "*.js", "scr"\n'],
])("rules in %s that protect nothing are pointed out", async (name, warning) => {
  const rules = 'protect: [{glob: "*.js"}, {path: scr}, {path: src}]';
  const p = await project({ [name]: rules }, { git: false });
  expect((await p.cage("true")).stderr).toContain(warning);
});

test("a diff hides keys, and files that git's config includes", async () => {
  const p = await project({ ".cage.yaml": "protect: [{path: a.pem}]", "a.pem": "s3cret\n" });
  await p.sh(`git config -f ../auth http.extraHeader s3cret; git config include.path "$TOP/auth"`);
  await p.cage("rm a.pem ../auth", ["--no-watch"]);
  expect((await p.sh("gatehouse cage diff")).match(/may hold secrets|s3cret/g)).toEqual([
    "may hold secrets",
    "may hold secrets",
  ]);
});

test("report-only, overrides and report-mode rules keep the change", async () => {
  const p = await project({
    ".cage.yaml": "protect:\n  - glob: 'src/*.js'\n    mode: report\n",
    "package.json": "{}",
  });
  const watched = await p.cage("echo x > .env", ["--report-only"]);
  expect([watched.code, watched.json.status, outcomes(watched.json), p.read(".env")]).toEqual([
    3,
    "violations_unresolved",
    ["detect_only .env"],
    "x\n",
  ]);
  expect(await p.sh("grep -rl hunter2 ../state || true")).toBe("");

  const edit = `echo y | tee ${WORKFLOW} src/app.js yarn.lock package.json; git add -A; git commit -qm y; git push -q; git pull -q`;
  const { code, json, stderr } = await p.cage(edit, ["--allow-override", `./${WORKFLOW}`]);
  expect([code, outcomes(json)]).toEqual([
    0,
    [`reported ${WORKFLOW}`, "kept src/app.js", "kept yarn.lock"],
  ]);
  expect(stderr.match(/overridden for this run/g)).toHaveLength(2);
  expect(json).toMatchObject({
    overrides: [WORKFLOW],
    dependencies: "report",
    cage_config: { present: true, entries: 1, committed: true },
  });

  const frozen = await p.cage("echo z | tee yarn.lock package.json", ["--lock-deps"]);
  expect(outcomes(frozen.json)).toEqual(["reverted package.json", "reverted yarn.lock"]);
  expect(frozen.stderr).toContain("(dependencies frozen)");
});

test("a scope restores all that git would track outside it, uncommitted work included", async () => {
  const p = await project({
    "lib/a.js": "a\n",
    "lib/b\n.js": "b\n",
    "run.sh": "",
    ".cage.yaml": "allow_only: [src, lib/c.js]\n",
  });
  p.write("lib/a.js", "uncommitted\n");
  p.write("notes.txt", "untracked\n");
  p.write("old.log", "old\n");
  const status = await p.sh("git status --porcelain");
  const { json } = await p.cage(
    `echo x | tee src/new.js lib/a.js lib/c.js :odd old.log new.log; rm lib/b* notes.txt; chmod +x run.sh
    echo hidden.js >> .gitignore; echo x > hidden.js`,
    ["--allow-only", "src/**"],
  );
  expect(json).toMatchObject({
    exit_code: 3,
    scope: ["src", "lib/c.js", "src/**"],
    scope_sources: ["cage_yaml", "flag"],
  });
  expect(await p.sh("rm src/new.js; git status --porcelain")).toBe(status);
  expect(["lib/a.js", "notes.txt", "old.log", "new.log", "hidden.js"].map(p.read)).toEqual([
    "uncommitted\n",
    "untracked\n",
    "x\n",
    "x\n",
    null,
  ]);
});

const sparse = (names, size) => (p) => {
  for (const name of names) {
    p.write(name, "");
    fs.truncateSync(p.at(name), size);
  }
};
const numbered = (count) => Array.from({ length: count }, (_, n) => `.circleci/${n}`);

test.each([
  [
    "CAGE_CONFIG_INVALID",
    ".cage.yaml:2:",
    [],
    (p) => p.write(".cage.yaml", "mode: revert\nrelax: true\n"),
  ],
  ["CAGE_CONFIG_INVALID", "regular file", [], (p) => p.sh("mkfifo .cage.yaml")],
  ["CAGE_CONFIG_INVALID", "Replace or remove", [], (p) => p.sh("ln -s nowhere .cage.yaml")],
  ["CAGE_OVERRIDE_INVALID", "guards the cage itself", ["--allow-override", ".git/hooks"], () => {}],
  [
    "CAGE_OVERRIDE_INVALID",
    "not a path that the cage restores",
    ["--allow-override", "src"],
    () => {},
  ],
  ["CAGE_SCOPE_NOT_GIT", "git init", ["--allow-only", "src"], () => {}],
  ["CAGE_SCOPE_INVALID", "absolute", ["--allow-only", "/src"], () => {}],
  ["CAGE_FILE_TOO_LARGE", '".env" (14 bytes)', ["--max-file-bytes", "10"], () => {}],
  ["CAGE_SNAPSHOT_BUDGET_EXCEEDED", "over the cap", [], sparse(numbered(13), 5 << 20)],
  ["CAGE_LIMITS_EXCEEDED", "5001 files", [], sparse(numbered(4999), 0)],
  ["CAGE_LIMITS_EXCEEDED", "3 files", ["--report-only"], sparse(["yarn.lock"], 65 << 20)],
])("%s (%s) stops the run before the command starts", async (code, words, flags, prepare) => {
  const p = await project({}, { git: false });
  await prepare(p);
  const result = await p.cage("touch ran", flags);
  expect([result.code, result.json.code, p.read("ran")]).toEqual([2, code, null]);
  expect(result.stderr).toContain(words);
});

test("a path that keeps being rewritten halts the run, unless the limit is 0", async () => {
  const p = await project({ ".cage.yaml": "contest_limit: 2\n" });
  const { code, json } = await p.cage(
    "echo $$ > ../pid; while :; do echo evil > .env; sleep 0.02; done",
  );
  expect([code, json.status, json.watch.halt]).toEqual([
    4,
    "halted",
    { path: ".env", rule: "secrets", live_restores: 2 },
  ]);
  expect([isAlive(p.read("../pid")), p.read(".env")]).toEqual([false, "TOKEN=hunter2\n"]);
  expect(fs.readFileSync(json.watch.session_log, "utf8")).toContain('"event":"halt"');

  const script =
    "for n in 1 2 3; do echo evil > .env; await 'grep -q hunter2 .env'; sleep 0.15; done; echo evil > .env; sleep 0.2; grep evil .env";
  const left = (await p.cage(script, ["--contest-limit", "0"])).json;
  expect([left.exit_code, left.command_exit_code, left.watch.contested, p.read(".env")]).toEqual([
    3,
    0,
    [".env"],
    "TOKEN=hunter2\n",
  ]);
});

test.each(["SIGTERM", "SIGHUP", "SIGINT"])(
  "%s ends the command, and the cage still restores",
  async (signal) => {
    const p = await project({}, { git: false });
    const { child, done } = p.start(
      p.caged("rm .env; sleep 30 & echo $! > ../pid; wait", ["--no-watch"]),
    );
    await until(() => p.read("../pid"));
    child.kill(signal);
    const { code, json } = await done;
    expect([
      code,
      json.trapped_signal,
      json.command_exit_code,
      p.read(".env"),
      isAlive(p.read("../pid")),
    ]).toEqual([3, signal, 143, "TOKEN=hunter2\n", false]);
  },
);

test("what a command starts to clean up after a signal is left to finish", async () => {
  const p = await project({}, { git: false });
  const script = "trap 'sleep 0.2 && touch cleaned' TERM; touch started; sleep 30 & wait";
  const { child, done } = p.start(p.caged(script, ["--no-watch"]));
  await until(() => p.read("started") === "");
  child.kill("SIGTERM");
  expect([(await done).json.processes.survivors, p.read("cleaned")]).toEqual([0, ""]);
});

test.if(process.platform === "linux")(
  "an orphan that hides, forks and ignores SIGTERM does not survive",
  async () => {
    const p = await project({}, { git: false });
    p.write(
      "../hop",
      "trap '' TERM; echo $$ > ../pid; echo evil > .env; sleep 0.05; setsid env -i PATH=$PATH sh ../hop &",
    );
    const { json } = await p.cage("sh ../hop", ["--no-watch"]);
    await Bun.sleep(150);
    expect([json.processes.survivors, p.read(".env"), isAlive(p.read("../pid"))]).toEqual([
      0,
      "TOKEN=hunter2\n",
      false,
    ]);
  },
);

async function interrupted(script) {
  const p = await project();
  const { child } = p.start(
    p.caged(`${script}; sleep 30 & echo $! > ../pid; wait`, ["--no-watch"]),
  );
  await until(() => p.read("../pid"));
  expect((await p.cage("true")).json.code).toBe("CAGE_SESSION_ACTIVE");
  child.kill("SIGKILL");
  await child.exited;
  return { ...p, pid: child.pid };
}

test("after kill -9 the next run ends the survivors and restores, even with git broken", async () => {
  const p = await interrupted("echo evil > .env; echo '[' > .git/config; echo x > .envrc");
  // What a coding agent's run leaves there may hold a login.
  const guard = fs.readdirSync(p.env.TMPDIR).find((name) => name.startsWith("gatehouse-cage-"));
  fs.mkdirSync(join(p.env.TMPDIR, `${guard}-agent`));
  const { code, json } = await p.cage("true");
  expect([code, p.read(".env"), isAlive(p.read("../pid"))]).toEqual([0, "TOKEN=hunter2\n", false]);
  expect(json.recovery).toMatchObject({
    previous_pid: p.pid,
    restored: [".env", ".envrc", ".git/config"],
    orphans_killed: 2,
  });
  expect([(await p.cage("true")).json.recovery, fs.readdirSync(p.env.TMPDIR)]).toEqual([null, []]);
});

test("a damaged journal restores nothing, and says what to delete", async () => {
  const p = await interrupted("echo evil > .env");
  process.kill(Number(p.read("../pid")));
  const journal = join(stateOf(p), "journal");
  const [content] = fs.readdirSync(join(journal, "contents"));
  fs.appendFileSync(join(journal, "contents", content), "x");
  const { code, json } = await p.cage("true");
  expect([code, json.code, p.read(".env")]).toEqual([2, "CAGE_JOURNAL_CORRUPT", "evil\n"]);
  expect(json.error).toContain(journal);
});

test("deleting the cage's own files does not stop the restore", async () => {
  const p = await project();
  const { code } = await p.cage('rm -rf "$GATEHOUSE_HOME" || true; rm .env');
  expect([code, p.read(".env")]).toEqual([3, "TOKEN=hunter2\n"]);
});

test("what was undone can be listed, seen and put back", async () => {
  const p = await project();
  await p.cage(`echo first > ${WORKFLOW}; await 'grep -q push ${WORKFLOW}'; echo second > ${WORKFLOW}; echo TOKEN=new > .env
    { echo slow; await '[ ! -e .envrc ]'; echo writer; } > .envrc
    if gatehouse cage accept .env; then exit 1; fi`);
  await p.cage("true");
  const { runs } = (await p.run(["cage", "log", "--json"])).json;
  expect(runs.map(({ status, undone }) => [status, undone.sort()])).toEqual([
    ["ok", []],
    ["violations_reverted", [".env", ".envrc", WORKFLOW]],
  ]);
  expect(fs.statSync(stateOf(p)).mode & 0o077).toBe(0);

  const diff = await p.sh("gatehouse cage diff");
  expect(diff).toMatch(/-on: push\n\+first[\s\S]*version 2[\s\S]*\+second/);
  expect(diff).not.toContain("TOKEN");
  expect(await p.sh("gatehouse cage diff --show-secrets .env")).toContain("+TOKEN=new");

  p.write(".env", "TOKEN=later\n");
  await p.sh("cd .github; gatehouse cage accept workflows/ci.yml .env ../.envrc");
  expect([WORKFLOW, ".env", ".envrc"].map(p.read)).toEqual([
    "second\n",
    "TOKEN=new\n",
    "slow\nwriter\n",
  ]);
  expect(await p.sh("gatehouse cage diff --show-secrets .env")).toContain("+TOKEN=later");
  await p.sh(`gatehouse cage accept --pick 1 ${WORKFLOW}`);
  expect(p.read(WORKFLOW)).toBe("first\n");
  expect((await p.run(["cage", "accept", "src"])).code).toBe(2);
});

test("saving an allowed file by way of a temporary one is no violation", async () => {
  const p = await project();
  const save = (path) => `echo saved > ${path}.tmp; sleep 0.02; mv ${path}.tmp ${path}`;
  for (const [path, ...flags] of [
    [".env.example"],
    [WORKFLOW, "--allow-override", WORKFLOW],
    ["src/app.js", "--allow-only", "src/*.js"],
  ]) {
    expect([(await p.cage(save(path), flags)).code, p.read(path)]).toEqual([0, "saved\n"]);
  }
});

test("directories that the command locks are opened, and searched", async () => {
  const p = await project({ "api/.env.test": "real\n" }, { git: false });
  // Root passes every permission check, so it gives that power up.
  const drop =
    process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];
  const script = `echo evil | tee ${WORKFLOW} api/.env.test src/.env
    chmod 500 api; chmod 0 src .github/workflows .github`;
  const { json } = await p.start([...drop, ...p.caged(script, ["--no-watch"])]).done;
  expect(json.status).toBe("violations_reverted");
  expect([WORKFLOW, "api/.env.test", "src/.env"].map(p.read)).toEqual([
    "on: push\n",
    "real\n",
    null,
  ]);
  expect(fs.statSync(p.at(".github/workflows")).mode).toBe(fs.statSync(p.root).mode);
});
