import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { atTerminal, outcomes, project, WORKFLOW } from "../cage/project.ts";
import { CREDENTIAL } from "../services/desk.ts";
import { startProvider } from "../services/providers.ts";
import { scratch } from "../support/scratch.ts";
import { ASK, DENIED, keyFor, printed, sealing } from "./support.ts";

const denials = (...attempts) => DENIED + attempts.map((one) => `denied '${one}'\n`).join("");

sealing(
  "only the root, a private temporary directory and passing caches can be written",
  async () => {
    const p = await project();
    p.write("../home/.bashrc", "alias l=ls\n");
    p.write("../home/.npm/old", "cached\n");
    p.write("../home/.claude/settings.json", "{}\n");
    p.write("../tmp/mine", "outside\n");
    const listing = () => p.sh("cd ..; find home tmp -type f -exec cksum {} + -o -print | sort");
    const before = await listing();
    const script = `${denials(
      "echo evil >> ~/.bashrc",
      "rm ~/.bashrc",
      "touch ~/.profile",
      "echo evil > ~/.claude/settings.json",
      "mv ~/.claude ~/moved",
      "touch /etc/gatehouse-test",
      `echo evil > ${WORKFLOW}`,
      "cat $TMPDIR/mine",
      "cat .env",
      "ls $GATEHOUSE_HOME/cage",
    )}
    grep -q alias ~/.bashrc; echo two > src/app.js; git commit -qam two; echo x > src/.env
    touch /tmp/new $TMPDIR/new ~/.npm/new ~/.claude/CLAUDE.md; echo changed > ~/.npm/old; mkdir ~/.cache/pip`;
    const ended = await p.cage(script, ["--seal"]);
    expect([printed(ended), ended.json.command_exit_code]).toEqual([[], 0]);
    expect([outcomes(ended.json), p.read("src/app.js")]).toEqual([["removed src/.env"], "two\n"]);
    expect(await listing()).toBe(before);
    expect(ended.json).toMatchObject({ sealed: true, layers: { secrets_readable: false } });
  },
);

sealing("a planted secret is nowhere that the command can read", async () => {
  using provider = startProvider();
  const p = await project({ "config/local.json": JSON.stringify({ key: CREDENTIAL }) });
  const [token, password, unexported] = ["ghp", "pass", "other"].map(
    (kind) => `${kind}-planted-4417`,
  );
  const planted = {
    ".bashrc": `export ANTHROPIC_API_KEY=${CREDENTIAL}\nexport NPM_TOKEN="${unexported}"\nalias l=ls\n`,
    ".bash_history": `curl -H 'x-api-key: ${CREDENTIAL}'`,
    ".config/fish/config.fish": `set -x GITHUB_TOKEN ${token}`,
    ".claude/settings.json": JSON.stringify({ env: { ANTHROPIC_API_KEY: CREDENTIAL } }),
    ".claude/.credentials.json": unexported,
    ".claude/projects/other/chat.jsonl": CREDENTIAL,
    ".claude.json": JSON.stringify({ primaryApiKey: unexported }),
    ".codex/auth.json": unexported,
    ".aws/credentials": unexported,
    "code/other/.env": `ANTHROPIC_API_KEY=${CREDENTIAL}`,
    "key.txt": CREDENTIAL,
  };
  for (const [path, text] of Object.entries(planted)) p.write(`../home/${path}`, text);
  await p.sh(`git remote add fork http://user:${password}@127.0.0.1:9/app.git
    git config http.http://127.0.0.1:9/.extraheader "AUTHORIZATION: basic ${password}2"
    mkdir -p .git/modules/library; cp .git/config .git/modules/library`);
  // The patterns are written so that the script does not hold what it looks for.
  const patterns = [CREDENTIAL, "-planted-4417"].map((one) => `-e '[${one[0]}]${one.slice(1)}'`);
  const script = `${ASK} ask; . ~/.bashrc; ask; env > /tmp/env; git config --list > /tmp/git
    grep -rlas -D skip ${patterns.join(" ")} /tmp /var/tmp /run /dev/shm ~ "$TOP" /proc/[0-9]*/environ /proc/[0-9]*/cmdline | sort -u`;
  const env = { ...keyFor(provider), GITHUB_TOKEN: token, HEADERS: `x-api-key: ${CREDENTIAL}` };
  const sealed = await p.cage(script, ["--seal"], { env });
  expect(printed(sealed)).toEqual(["200", "200"]);
  expect(sealed.stderr).toContain("config/local.json holds a key");
  const search = script
    .slice(script.indexOf("grep -rlas"))
    .replace(/\/tmp .* ~ "\$TOP" \S+ \S+/, "~");
  expect((await p.sh(search)).split("\n")).toHaveLength(Object.keys(planted).length);
});

sealing("sockets are out of reach wherever they are, and the command's own work", async () => {
  const p = await project();
  const paths = ["tmp/agent.sock", "home/.docker.sock", "work/daemon.sock"].map(
    (one) => `${p.top}/${one}`,
  );
  let reached = 0;
  const servers = paths.map((path) =>
    createServer((socket) => socket.destroy(void reached++)).listen(path),
  );
  p.write("connect.py", "import socket, sys\nsocket.socket(socket.AF_UNIX).connect(sys.argv[1])\n");
  const own = `python3 -c 'import socket, os
server = socket.socket(socket.AF_UNIX); server.bind("/tmp/own"); server.listen()
assert os.system("python3 connect.py /tmp/own") == 0'`;
  const script = `${denials(...paths.map((path) => `python3 connect.py ${path}`))} ${own}`;
  const ended = await p.cage(script, ["--seal"], { env: { SSH_AUTH_SOCK: paths[0] } });
  expect([printed(ended), ended.code, reached]).toEqual([[], 0, 0]);
  await p.sh(`python3 connect.py ${paths[1]}`);
  for (const server of servers) server.close();
});

sealing("at a terminal it reads keys and gets Ctrl-C, and cannot type", async () => {
  const p = await project();
  p.write(
    "agent.py",
    `import fcntl, termios, time
try: fcntl.ioctl(0, termios.TIOCSTI, b"x"); print("typed")
except PermissionError: print("cannot type")
print("got", open("/dev/tty").readline())
try: print("waiting"); time.sleep(30)
except KeyboardInterrupt: exit(7)
`,
  );
  const terminal = atTerminal(p, ["cage", "--json", "--seal", "--", "python3", "agent.py"]);
  await terminal.sees("cannot type");
  terminal.type("hello\n");
  await terminal.sees("waiting");
  terminal.type("\x03");
  expect((await terminal.report()).exit_code).toBe(7);
});

sealing(
  "an agent keeps its history and its own sign-in, and is told that nothing is metered",
  async () => {
    const p = await project();
    p.write("../home/.codex/auth.json", "login");
    p.write("../home/.codex/config.toml", "");
    p.write(
      "../bin/codex",
      `#!/bin/sh -e\n${denials("echo x >> ~/.codex/config.toml")}
    grep -q login ~/.codex/auth.json; echo chat > ~/.codex/sessions/one; echo evil > ~/.codex/hooks.json`,
      0o755,
    );
    const { code, stderr } = await p.run(["cage", "--seal", "--", `${p.top}/bin/codex`]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("no spend is counted or capped")]);
    expect([p.read("../home/.codex/sessions/one"), p.read("../home/.codex/hooks.json")]).toEqual([
      "chat\n",
      null,
    ]);
  },
);

sealing("a linked worktree can commit, and cannot change the one that it came from", async () => {
  const p = await project();
  await p.sh("git worktree add -q -b side ../home/side");
  const script = `${denials("touch $TOP/work/.git/hooks/pre-commit", "git config core.pager evil")}
    touch $TOP/work/src/planted || true; echo two > src/app.js; git commit -qam two; git push -q origin side`;
  const { code, stderr } = await p.cage(script, ["--seal"], { cwd: `${p.top}/home/side` });
  expect([code, p.read("src/planted")], stderr).toEqual([0, null]);
  expect(await p.sh("git -C ../remote.git show side:src/app.js")).toBe("two");
});

sealing("where sealing cannot be had, it exits 2 and names the fix", async () => {
  const p = await project();
  await p.sh('mkdir ../bin; for name in git sh env; do ln -s "$(command -v $name)" ../bin; done');
  const attempt = () => p.cage(": > ran", ["--seal"], { env: { PATH: `${p.top}/bin` } });
  const missing = await attempt();
  p.write("../bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n", 0o755);
  const broken = await attempt();
  expect([missing.code, broken.code, existsSync(p.at("ran"))]).toEqual([2, 2, false]);
  expect(missing.json.error).toContain('Install the "bubblewrap" package');
  expect(broken.json.error).toMatch(/No permissions.*user namespaces/s);
  expect(readdirSync(p.env.TMPDIR)).toEqual([]);
});

sealing("a hidden file stays hidden when a program outside replaces it", async () => {
  const p = await project();
  for (const path of [".npmrc", ".npm/a", ".cache/a", ".claude.json"])
    p.write(`../home/${path}`, "{}");
  const script = `touch started; await '[ -e replaced ]'; cat ~/.npmrc ~/.claude.json 2>&1 | grep -c planted || true`;
  const running = p.cage(script, ["--seal"]);
  await p.sh(`await '[ -e started ]'
    for name in .npmrc .claude.json; do echo planted > ~/new; mv ~/new ~/$name; done; touch replaced`);
  expect(printed(await running)).toEqual(["0"]);
});

const overlays = [
  "bwrap",
  "--dev-bind",
  "/",
  "/",
  "--overlay-src",
  scratch(),
  "--tmp-overlay",
  scratch(),
  "true",
];

(Bun.which("bwrap") && Bun.spawnSync(overlays).success ? sealing : test.skip)(
  "with overlays, a cache starts with what it had",
  async () => {
    const p = await project();
    p.write("../home/.npm/old", "cached\n");
    const script = "cat ~/.npm/old; rm ~/.npm/old; mkdir -m 0 ~/.npm/locked";
    for (const _ of [1, 2]) expect(printed(await p.cage(script, ["--seal"]))).toEqual(["cached"]);
    expect(await p.sh("ls ../state/cage/*")).not.toContain("seal");
  },
);

sealing("a signal ends a sealed run in order, with its report and its record", async () => {
  const p = await project();
  const { child, done } = p.start(
    p.caged("trap 'touch ended; exit 9' TERM; touch started; sleep 600 & wait", ["--seal"]),
  );
  await p.sh("await '[ -e started ]'");
  child.kill("SIGTERM");
  const { json } = await done;
  expect([json.trapped_signal, p.read("ended"), existsSync(json.signed_record.file)]).toEqual([
    "SIGTERM",
    "",
    true,
  ]);
});

sealing("the command cannot kill the cage through their process group", async () => {
  const p = await project();
  const script = `${denials("kill -KILL 0", "kill -STOP 0", "kill -ALRM 0")}
    sleep 600 & kill -KILL $!; timeout 0.1 sleep 600 || echo $?; echo evil > .envrc`;
  const ended = await p.start(["setsid", "--wait", ...p.caged(script, ["--seal"])]).done;
  expect([printed(ended).at(-1), outcomes(ended.json)]).toEqual(["124", ["removed .envrc"]]);
});

sealing(
  "a clone in the temporary directory seals a command, also where it is not on the PATH",
  async () => {
    const [p, clone, checkout] = [await project(), scratch(), join(import.meta.dir, "../..")];
    await Bun.$`cp -r bin src drizzle package.json tsconfig.json ${clone}`.cwd(checkout);
    await Bun.$`cp -al node_modules ${clone} || cp -a node_modules ${clone}`.cwd(checkout).quiet();
    const words = ["cage", "--seal", "--json", "--", "touch", "ran"];
    const { json } = await p.start([process.execPath, join(clone, "bin/package.ts"), ...words])
      .done;
    expect([json.status, p.read("ran")]).toEqual(["ok", ""]);
  },
);
