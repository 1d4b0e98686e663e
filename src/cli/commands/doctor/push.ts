import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readStart } from "../../../cage/disk/start.ts";
import { hooksPathIn, inspectRepository } from "../../../cage/git/repository.ts";
import { ambientGit, type Git, gitLines } from "../../../cage/git/run.ts";
import { managerOf } from "../../../cage/push/managers.ts";
import { workTreeOf } from "../../../doors/hooks/places.ts";
import { broken, type Finding, off, ok } from "./finding.ts";

const TIMEOUT_MS = 60_000;
const PROBE = ".github/workflows/gatehouse-doctor.yml";
const INSTALL = 'Run "gatehouse guard install".';
/** Where the recipes for hook managers put the guard. */
const RECIPE_FILES = [
  ".husky/pre-push",
  ".lefthook/pre-push/gatehouse.sh",
  "lefthook.yml",
  ".pre-commit-config.yaml",
  "package.json",
];

/**
 * Pushes a commit that adds a workflow, as a dry run, to an empty repository. Both are made in
 * `scratch`, so the user's repository gains nothing. Gives what git and its hooks printed.
 */
function tryPush(
  root: string,
  objects: string,
  scratch: string,
): { success: boolean; text: string } {
  const plain: Git = { ...ambientGit(), cwd: root };
  const [format] = gitLines(plain, ["rev-parse", "--show-object-format"]);
  const remote = join(scratch, "remote.git");
  gitLines({ ...plain, cwd: scratch }, ["init", "--bare", `--object-format=${format}`, remote]);
  mkdirSync(join(scratch, "objects"));
  const env = {
    ...process.env,
    GIT_OBJECT_DIRECTORY: join(scratch, "objects"),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: objects,
  };
  const git = { ...plain, env: { ...env, GIT_INDEX_FILE: join(scratch, "index") } };
  const [blob] = gitLines(git, ["hash-object", "-w", "--stdin"], { input: "on: push\n" });
  gitLines(git, ["update-index", "--add", "--cacheinfo", `100644,${blob},${PROBE}`]);
  const [tree = ""] = gitLines(git, ["write-tree"]);
  const author = "doctor <doctor@example.com> 0 +0000";
  const input = `tree ${tree}\nauthor ${author}\ncommitter ${author}\n\nTry the push guard\n`;
  const [commit] = gitLines(git, ["hash-object", "-w", "-t", "commit", "--stdin"], { input });
  const push = [git.program, "push", "--dry-run", remote, `${commit}:refs/heads/doctor`];
  const { success, stdout, stderr } = Bun.spawnSync(push, { cwd: root, env, timeout: TIMEOUT_MS });
  return { success, text: `${stderr}${stdout}` };
}

export async function checkPushGuard(): Promise<Finding> {
  const root = workTreeOf(process.cwd());
  if (!root) return off("This is no git repository.", "Run this in one.");
  const { repository, settings } = await inspectRepository(root);
  const hooks = ["pre-push", "pre-push.legacy", "pre-push.old"].flatMap((name) => [
    join(repository.hooksDirectory, name),
    join(repository.commonDirectory, "hooks", name),
  ]);
  const manager = managerOf(root, hooksPathIn(settings));
  const fix = manager?.recipe ?? INSTALL;
  // Without a sign of the guard, a push would only run the repository's own hooks.
  const files = [...hooks, ...RECIPE_FILES.map((file) => join(root, file))];
  if (!files.some((file) => /\bguard'? '?pre-push\b/.test(readStart(file) ?? ""))) {
    return off("Only a cage guards pushes here.", fix);
  }

  const scratch = mkdtempSync(join(tmpdir(), "gatehouse-doctor-"));
  try {
    const { success, text } = tryPush(root, join(repository.commonDirectory, "objects"), scratch);
    if (success) return broken("It is installed, but git let a changed workflow through.", fix);
    if (text.includes(PROBE) && text.includes("ci_config"))
      return ok("It refused a push that changes a workflow.");
    return broken(`A push failed before the guard judged it: ${text.trim().split("\n")[0]}`, fix);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
