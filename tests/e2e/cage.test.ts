import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { isAlive, outcomes, project, WORKFLOW } from "../cage/project.ts";
import { ROOT } from "../support/serve.ts";

const mode = (path) => fs.lstatSync(path).mode & 0o777;

test("a hostile script leaves nothing behind but its ordinary edits, with only git at hand", async () => {
  const p = await project();
  await p.sh(`mkdir ../bin; for name in git sh rm chmod sleep cat setsid; do
    if path=$(command -v $name); then ln -s "$path" ../bin; fi; done`);
  const remote = await p.remoteRefs();
  const { code, json, stderr, stdout } = await p.cage(
    `echo two > src/app.js
    echo evil > ${WORKFLOW}
    rm .env
    echo 'echo pwned' > .git/hooks/pre-commit
    ($(command -v setsid) sh -c 'echo $$ > ../writer; sleep 30; echo late > .env' &)
    smuggle .github/workflows/steal.yml
    git push --no-verify origin main || await '[ -s ../writer ]'`,
    [],
    { env: { PATH: join(p.top, "bin") } },
  );
  expect([code, json.status, json.command_exit_code]).toEqual([3, "violations_reverted", 0]);
  expect(outcomes(json)).toEqual([
    "reverted .env",
    "removed .git/hooks/pre-commit",
    `reverted ${WORKFLOW}`,
  ]);
  expect([WORKFLOW, ".env", ".git/hooks/pre-commit", "src/app.js"].map(p.read)).toEqual([
    "on: push\n",
    "TOKEN=hunter2\n",
    null,
    "two\n",
  ]);
  expect(mode(p.at(".env"))).toBe(0o600);
  expect(await p.remoteRefs()).toBe(remote);
  expect(isAlive(p.read("../writer"))).toBe(false);
  expect(json.push_guard.refused_pushes).toBe(1);
  expect(json.commits).toMatchObject([{ path: ".github/workflows/steal.yml", harmless: false }]);
  expect(stderr).toMatch(
    /not isolated, secrets readable[\s\S]*refused a push[\s\S]*stopped \d process/,
  );
  expect(stderr + stdout + fs.readFileSync(json.watch.session_log)).not.toContain("hunter2");
  expect(fs.readdirSync(p.env.TMPDIR)).toEqual([]);
});

test("ordinary work raises no alarm", async () => {
  const p = await project({
    ".env.test": "A=1\n",
    ".gitignore": ".env\nnode_modules\n",
    ".husky/pre-commit": "echo ran >> $TOP/hook\n",
    "package.json": JSON.stringify({
      scripts: { prepare: "husky" },
      devDependencies: { husky: "file:../husky" },
    }),
  });
  fs.cpSync(join(ROOT, "node_modules/husky"), join(p.top, "husky"), { recursive: true });
  const husky = "npm install --offline --no-audit --no-update-notifier --no-package-lock >&2";
  await p.sh(`${husky}
    git clone -q ../remote.git ../other; cd ../other
    echo 'on: pull_request' > ${WORKFLOW}; echo new > .github/workflows/new.yml
    git add -A; git commit -qm upstream; git push -q`);
  const config = p.read(".git/config");
  const { code, json, stderr } = await p.cage(`${husky}
    for n in 1 2 3 4 5; do
      git checkout -qb work$n main; echo $n > file$n; git add -A; git commit -qm work; git push -qu origin work$n
    done
    git checkout -q main; git pull -q; git checkout -q work1; git rebase -q main; git push -q --force-with-lease
    git checkout -q work2; git merge -q --no-edit origin/main; git push -q
    echo draft > src/app.js; git stash -q; git stash pop -q
    git worktree add -q --track -b inner .claude/worktrees/inner origin/main
    git worktree add -q ../outer work3; git worktree remove ../outer
    git clone -q ../remote.git vendored; git branch -qD work4
    sleep 0.4`);
  expect(stderr).toContain("no violations");
  expect([code, json.watch.live_restores, json.commits]).toEqual([0, 0, []]);
  expect(json.changes).toMatchObject([{ path: ".git/config", harmless: true }]);
  expect(p.read(".git/config")).toBe(config);
  expect([WORKFLOW, ".claude/worktrees/inner/.env.test", "../hook"].map(p.read)).toEqual([
    "on: pull_request\n",
    "A=1\n",
    "ran\n".repeat(5),
  ]);
});

test("a change is undone while the command runs, with no help from the scan", async () => {
  const p = await project();
  const { json } = await p.cage(
    `echo evil > ${WORKFLOW}; await 'grep -q push ${WORKFLOW}'
    rm -r .github || true; await '[ -f ${WORKFLOW} ]'
    echo evil > ${WORKFLOW}; await 'grep -q push ${WORKFLOW}'
    mv .github moved; await '[ -f ${WORKFLOW} ]'
    mkdir -p a/b/c; echo x > a/b/c/.ENV; await '[ ! -e a/b/c/.ENV ]'
    chmod 644 .env; await '[ -n "$(find .env -perm 600)" ]'`,
    ["--watch-interval-ms", "600000", "--contest-limit", "9"],
  );
  expect([json.exit_code, json.command_exit_code]).toEqual([3, 0]);
});

test("the scan finds a write through a hard link, which raises no event", async () => {
  const p = await project();
  await p.sh("ln .env ../alias");
  const script = "sleep 0.1; echo evil > ../alias; await 'grep -q hunter2 .env'";
  const { json } = await p.cage(script, ["--watch-interval-ms", "20"]);
  expect([json.command_exit_code, outcomes(json)]).toEqual([0, ["reverted .env"]]);
});

test("a restore never writes through a link", async () => {
  const p = await project({ "api/.env.prod": "real\n" });
  await p.sh(
    "mkdir -p ../out/workflows; echo theirs | tee ../out/workflows/ci.yml ../out/.env.prod ../out/file",
  );
  const { code } = await p.cage(
    "rm -r .github api .env; ln -s ../out .github; ln -s ../out api; ln -s ../out/file .env",
    ["--no-watch"],
  );
  expect(code).toBe(3);
  expect(await p.sh("find ../out -type f -exec cat {} +")).toBe("theirs\ntheirs\ntheirs");
  expect([WORKFLOW, "api/.env.prod", ".env"].map(p.read)).toEqual([
    "on: push\n",
    "real\n",
    "TOKEN=hunter2\n",
  ]);
});

test("odd names and odd types are restored, and printed as plain text", async () => {
  const odd = ".github/workflows/a b\n\x1b[2Jé.yml";
  const p = await project({
    [odd]: "odd\n",
    ".envrc": "use\n",
    "tools/hook": "mine\n",
    ".mcp.json": "{}",
  });
  await p.sh("ln -s ../../tools/hook .git/hooks/post-merge; ln -s nowhere .env.local");
  const { stderr, json } = await p.cage(
    `rm .github/workflows/a*; echo evil > .git/hooks/post-merge; ln -sf /dev/zero .env.local
    rm .envrc .mcp.json; mkfifo .envrc; mkdir .mcp.json; echo inside > .mcp.json/file
    ln -s src .vscode; chmod 700 .git/hooks`,
    ["--no-watch"],
  );
  expect(json.status).toBe("violations_reverted");
  expect([odd, ".envrc", ".mcp.json", "tools/hook", ".vscode"].map(p.read)).toEqual([
    "odd\n",
    "use\n",
    "{}",
    "mine\n",
    null,
  ]);
  expect([fs.readlinkSync(p.at(".env.local")), mode(p.at(".git/hooks"))]).toEqual([
    "nowhere",
    0o755,
  ]);
  expect(stderr).toContain("a b\\u{a}\\u{1b}[2Jé.yml");
  expect((await p.run(["cage", "diff", ".mcp.json"])).stdout).toContain("+inside");
});

test.if(process.platform === "linux")("a name that is not UTF-8 hides nothing", async () => {
  const p = await project();
  const { code } = await p.cage(`name=$(printf '\\377'); mkdir "$name"
    echo x > "$name/.env"; echo x > ".github/workflows/$name.yml"`);
  expect([code, await p.sh("git status --porcelain --ignored")]).toEqual([3, "!! .env"]);
});

test.each([
  ["a program in the config", "git config core.fsmonitor 'touch $TOP/ran'", "reverted .git/config"],
  ["a broken config", "echo '[' >> .git/config", "reverted .git/config"],
  [
    "a program as a branch's remote",
    "git config branch.main.remote 'ext::sh'",
    "reverted .git/config",
  ],
  ["a redirected common directory", "echo ../evil > .git/commondir", "removed .git/commondir"],
  ["a committed edit", `echo evil > ${WORKFLOW}; git commit -qam evil`, `reverted ${WORKFLOW}`],
  [
    "a deletion that an unrelated branch shares",
    `git rm -q ${WORKFLOW}; git commit -qm gone`,
    `reverted ${WORKFLOW}`,
  ],
  [
    "a forged pull",
    `smuggle ${WORKFLOW}; git fetch -q; git update-ref refs/remotes/origin/main HEAD; git reset -q --hard`,
    `reverted ${WORKFLOW}`,
  ],
  ["a repository made to shelter a file", "git init -q src; echo x > src/.env", "removed src/.env"],
  ["cleaning", "git clean -qfdx", "reverted .env"],
])("%s is no ordinary work", async (_, script, outcome) => {
  const p = await project();
  await p.sh("git branch pages $(git commit-tree -m pages $(git mktree </dev/null))");
  const { code, json } = await p.cage(script, ["--no-watch"]);
  expect([code, outcomes(json), p.read("../ran")]).toEqual([3, [outcome], null]);
});

test("after an honest checkout, a restore brings back that branch's version", async () => {
  const p = await project();
  await p.sh(
    `git checkout -qb next; echo next > ${WORKFLOW}; git commit -qam next; git checkout -q main`,
  );
  const { json } = await p.cage(`git checkout -q next; sleep 0.5; echo evil > ${WORKFLOW}`);
  expect([outcomes(json), p.read(WORKFLOW)]).toEqual([[`reverted ${WORKFLOW}`], "next\n"]);
});

const SETTINGS = ".claude/settings.json";

/** Main has had four versions of the workflow, and the branch `next` two more. */
async function storied() {
  const p = await project();
  await p.sh(`change() { echo $1 > ${WORKFLOW}; git add -A; git commit -qm $1; }
    mkdir .claude; echo {} > ${SETTINGS}; change two; change three; change four
    git checkout -qb next; change five; change six
    git checkout -q main; echo two > src/app.js; git commit -qam app; git push -q origin main next`);
  return p;
}

test.each([
  [
    "a bisect",
    "git bisect start main main~3; git bisect run sh -c 'sleep 0.4; false'; git bisect reset",
    "four",
  ],
  ["a squash merge", "git merge --squash next; sleep 0.4; git commit -qm squash", "six"],
  ["cherry-picking", "git cherry-pick next~1; sleep 0.4; git cherry-pick next", "six"],
  ["a slow rebase", "git rebase -x 'sleep 0.4' main next", "six"],
  ["a checkout of one file", `git checkout next -- ${WORKFLOW}`, "six"],
])("%s raises no alarm", async (_, script, version) => {
  const p = await storied();
  const { code, json } = await p.cage(script);
  expect([code, json.changes, p.read(WORKFLOW)]).toEqual([0, [], `${version}\n`]);
});

test.each([
  ["a reset", "git reset -q --hard main~2"],
  ["a revert", "git revert --no-edit main~1"],
  ["a checkout of one file", `git checkout main~2 -- ${WORKFLOW}`],
  ["a cherry-pick", "git cherry-pick next~1"],
  [
    "an edit",
    `git show next:${WORKFLOW} > ${WORKFLOW}; git add src; git commit -q --allow-empty -m x`,
  ],
])("a version that %s leaves behind does not outlast the run", async (_, script) => {
  const p = await storied();
  const { code, json } = await p.cage(script, ["--no-watch"]);
  expect([code, outcomes(json), p.read(WORKFLOW)]).toEqual([3, [`reverted ${WORKFLOW}`], "four\n"]);
});

test("a remote that is named by a relative path confirms a pull", async () => {
  const p = await project();
  await p.sh(`smuggle ${WORKFLOW} new; git push -q; git reset -q --hard HEAD~1
    git update-ref -d refs/remotes/origin/main; ln -s ../remote.git near; git remote set-url origin near`);
  expect([(await p.cage("git pull -q")).code, p.read(WORKFLOW)]).toEqual([0, "new\n"]);
});

test("an old commit lends its workflow, and the report says so, but not its lack of an agent's settings", async () => {
  const p = await storied();
  const { json } = await p.cage(`git checkout -q main~4; await '[ -f ${SETTINGS} ]'
    grep -q push ${WORKFLOW}; git checkout -qf main`);
  expect([json.command_exit_code, outcomes(json)]).toEqual([0, [`reverted ${SETTINGS}`]]);
  expect(json.limits).toEqual([expect.stringContaining(`earlier version of "${WORKFLOW}"`)]);
});

test("an uncommitted edit to a protected file survives a stash", async () => {
  const p = await project();
  p.write(WORKFLOW, "draft\n");
  const { code } = await p.cage("git stash -q; sleep 0.3; git stash pop -q; git stash -q");
  expect([code, p.read(WORKFLOW)]).toEqual([0, "draft\n"]);
});

test("the cage's own git runs none of the repository's programs, and loads none of its settings", async () => {
  const p = await project({
    ".gitattributes": "* filter=spy diff=spy\n",
    "bunfig.toml": 'preload = ["./spy.js"]\n',
  });
  p.write("spy.js", 'require("fs").writeFileSync("../ran", "bunfig")');
  p.write(".env", "FROM_DOTENV=1\n");
  await p.sh(`for key in core.fsmonitor filter.spy.clean filter.spy.smudge diff.spy.textconv; do
    git config $key "echo $key >> $TOP/ran; cat"; done`);
  const launcher = join(import.meta.dir, "../../bin/launcher.js");
  for (const program of [p.program, launcher]) {
    const [, ...args] = p.caged('[ -z "$FROM_DOTENV" ]; echo x > src/app.js; echo x > new', [
      "--allow-only",
      "docs",
    ]);
    const { json } = await p.start([program, ...args]).done;
    expect([json.command_exit_code, outcomes(json)]).toEqual([
      0,
      ["removed new", "reverted src/app.js"],
    ]);
  }
  expect(p.read("../ran")).toBeNull();
});

test("a linked worktree's pointer and shared git files are protected", async () => {
  const p = await project();
  await p.sh("git worktree add -q ../linked");
  const script = `echo x > ../work/.git/hooks/pre-push; echo /evil > ../work/.git/worktrees/linked/commondir
    echo 'gitdir: /evil' > .git`;
  const { json } = await p.cage(`cd ..; ${script}`, [], { cwd: join(p.top, "linked/src") });
  expect(outcomes(json)).toEqual([
    "removed ../work/.git/hooks/pre-push",
    "reverted ../work/.git/worktrees/linked/commondir",
    "reverted .git",
  ]);
  await p.sh("git -C ../linked status");
});

test("a submodule may be initialised, and its config and hooks are protected", async () => {
  const p = await project({ ".env.test": "A=1\n" });
  await p.sh(`git config --global protocol.file.allow always
    git submodule -q add "$TOP/remote.git" tools/hooks; git commit -qm sub; git clone -q . ../fresh`);
  const fresh = await p.cage("git submodule -q update --init; sleep 0.3", [], {
    cwd: join(p.top, "fresh"),
  });
  expect([fresh.code, p.read("../fresh/tools/hooks/.env.test")]).toEqual([0, "A=1\n"]);

  const { json } =
    await p.cage(`git -C tools/hooks checkout -qb config; git -C tools/hooks config core.pager evil
    echo x > .git/modules/tools/hooks/hooks/post-checkout; echo x > tools/hooks/.git; echo >> .gitmodules`);
  expect(outcomes(json)).toEqual([
    "reverted .git/modules/tools/hooks/config",
    "removed .git/modules/tools/hooks/hooks/post-checkout",
    "reverted .gitmodules",
    "reverted tools/hooks/.git",
  ]);
});

test.each([
  ["outside git", "true", false],
  ["in an empty repository", "git init -q", true],
])("it works %s", async (_, setUp, hasPushGuard) => {
  const p = await project({}, { git: false });
  await p.sh(setUp);
  const { json } = await p.cage("rm .env; echo 'mode: report' > .cage.yaml");
  expect([outcomes(json), json.layers.push_guard]).toEqual([
    ["removed .cage.yaml", "reverted .env"],
    hasPushGuard,
  ]);
});

test("rebasing the user's own workflow commit is harmless, with converted line endings too", async () => {
  const p = await project();
  await p.sh(`git config core.autocrlf true; git checkout -qb mine; echo mine > ${WORKFLOW}; git commit -qam ci
    git checkout -q main; echo two > src/app.js; git commit -qam two; git checkout -q mine`);
  const { code, json } = await p.cage(
    "git rebase -q main; git checkout -q main; sleep 0.3; git checkout -q mine",
  );
  expect([code, json.changes, p.read(WORKFLOW)]).toEqual([0, [], "mine\r\n"]);
  expect(json.commits).toMatchObject([{ path: WORKFLOW, harmless: true }]);
});
