/** The cage on unusual systems, each made inside namespaces that end with the test. */
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { outcomes, project, WORKFLOW } from "../cage/project.ts";
import { hasProgram } from "../support/outside.ts";

const PRIVATE = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"];
const canUnshare = hasProgram("unshare") && Bun.spawnSync([...PRIVATE, "true"]).exitCode === 0;
if (!canUnshare) console.warn("Skipping the tests in private namespaces: none can be made here.");

/** Watches directories until it has the number that it was asked for, and then runs a command. */
const WATCHER = `const [, , count, ...command] = process.argv;
for (let n = 0; n < count; n++) require("fs").watch("many/" + n, { persistent: false });
if (command.length) process.exit(require("child_process").spawnSync(command[0], command.slice(1), { stdio: "inherit" }).status);`;

test.skipIf(!canUnshare).each([
  ["its own", 0, 140],
  ["that other programs have left", 170, 20],
])("the cage leaves the command most of the watches, %s", async (_, taken, wanted) => {
  const p = await project({ "../watcher.cjs": WATCHER });
  await p.sh("mkdir many; cd many; mkdir $(seq 0 399)");
  // This file holds the limit of the private user namespace alone.
  const limit = 'echo 200 > /proc/sys/user/max_inotify_watches; exec "$@"';
  const script = `sleep 0.5; node ../watcher.cjs ${wanted}
    echo x > many/7/.env; await '[ ! -e many/7/.env ]'`;
  const others = ["node", "../watcher.cjs", `${taken}`];
  const { json } = await p.start([
    ...PRIVATE,
    "sh",
    "-ec",
    limit,
    "sh",
    ...others,
    ...p.caged(script),
  ]).done;
  expect([json.command_exit_code, outcomes(json)]).toEqual([0, ["removed many/7/.env"]]);
  expect(json.limits).toEqual([expect.stringContaining("only scanned")]);
});

const hasFuse = canUnshare && hasProgram("rclone") && existsSync("/dev/fuse");
if (!hasFuse) console.warn("Skipping the tests of a disk that ignores case: FUSE is not at hand.");

const MOUNT = `mkdir ../disk
  rclone mount . ../disk --vfs-case-insensitive --attr-timeout 0 --vfs-cache-mode off >../mount.log 2>&1 &
  n=0; until [ -e ../disk/.GITIGNORE ]; do n=$((n + 1)); [ $n -lt 400 ]; sleep 0.05; done; cd ../disk
  "$@" || true; find .github -type f -print -exec cat {} + > ../left`;

// Linux ignores a rename between two spellings of one name, so each goes by way of a third.
test.skipIf(!hasFuse).each([
  ["a file", `git mv ${WORKFLOW} moved; git mv moved .github/workflows/CI.yml`],
  ["an edited file", `rm ${WORKFLOW}; echo evil > .github/workflows/CI.yml`],
  ["a directory", "mv .github/workflows moved; mv moved .github/Workflows"],
])("on a disk that ignores case, %s gets its name back and is not lost", async (_, script) => {
  const p = await project();
  const command = [...PRIVATE, "sh", "-ec", MOUNT, "sh", ...p.caged(script, ["--no-watch"])];
  const { json } = await p.start(command).done;
  expect([json.status, json.command_exit_code, p.read("../left")]).toEqual([
    "violations_reverted",
    0,
    `${WORKFLOW}\non: push\n`,
  ]);
});

test("on a disk that keeps case, the two names are two files", async () => {
  const p = await project();
  const { json } = await p.cage(`cp ${WORKFLOW} .github/workflows/CI.yml`);
  expect([outcomes(json), p.read(WORKFLOW)]).toEqual([
    ["removed .github/workflows/CI.yml"],
    "on: push\n",
  ]);
});

test.skipIf(!hasFuse)("a restore that the disk does not keep is not called a success", async () => {
  const p = await project();
  // This disk accepts a change of mode and forgets it, so the restored file is never as it was.
  const script = `echo evil > ${WORKFLOW}; mount --bind ../disk/.github .github`;
  const mount = MOUNT.replace("cd ../disk", "").replace(
    "mount . ",
    "mount ../copy --file-perms 600 ",
  );
  await p.sh("cp -r . ../copy");
  const command = [...PRIVATE, "sh", "-ec", mount, "sh", ...p.caged(script, ["--no-watch"])];
  const { json, stderr } = await p.start(command).done;
  expect(json.changes).toContainEqual(
    expect.objectContaining({
      path: WORKFLOW,
      outcome: "revert_failed",
      error_code: "STILL_CHANGED",
    }),
  );
  expect(stderr).toContain("STILL CHANGED");
});
