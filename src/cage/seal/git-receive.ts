/** The hook of a mirror, outside the seal. It judges a push, and passes one that it allows to the remote. */
import { appendFileSync, readFileSync } from "node:fs";
import { GatehouseError } from "../../base/errors.ts";
import { classifier, type Rules } from "../../protect/rules.ts";
import { advertisedRefs, branchesAndTags } from "../git/remotes.ts";
import { branchIn } from "../git/repository.ts";
import { type Git, linesOf, tryGit, withoutCredentials } from "../git/run.ts";
import { judgePush, recordRefusal } from "../push/judge.ts";

/** The real remote's name in the mirror's settings. Its address may hold a password. */
export const REMOTE = "sealed";

export interface ReceiveSpec {
  git: string;
  rules: Rules;
  /** The command's git directory, whose HEAD says which branch it is working on. */
  gitDirectory: string;
  /** The files to which the hook appends the run's own branches, and the pushes that it refused. */
  branches: string;
  refusals: string;
}

/** Git checks a ref's name only after this hook has run. */
const COMMAND = /^([\da-f]{40,64}) ([\da-f]{40,64}) (refs\/[^\s:*^~?[\\]+)$/;

export function parseCommands(input: string): { ref: string; id: string; old: string }[] {
  const orNone = (id = ""): string => (/^0+$/.test(id) ? "" : id);
  return linesOf(Buffer.from(input)).map((line) => {
    const [, old, id, ref] = COMMAND.exec(line) ?? [];
    if (ref) return { ref, id: orNone(id), old: orNone(old) };
    throw new GatehouseError("CAGE_PUSH_INVALID", "Push to a ref whose name starts with refs/.");
  });
}

/** Whether the remote took the push. What it writes on standard error reaches the pusher. */
export function receivePush(specFile: string, input: string): boolean {
  const spec: ReceiveSpec = JSON.parse(readFileSync(specFile, "utf8"));
  // With GIT_QUARANTINE_PATH, a remote on this machine could not move its refs. GIT_SHALLOW_FILE
  // would hide commits from the judge.
  const { GIT_QUARANTINE_PATH, GIT_SHALLOW_FILE, ...env } = process.env;
  const git: Git = { program: spec.git, cwd: process.cwd(), env };
  const updates = parseCommands(input);
  const listed = advertisedRefs(git, REMOTE);
  const moved = updates.find(({ ref, old }) => (listed.get(ref) ?? "") !== old);
  if (moved) throw new GatehouseError("CAGE_PUSH_INVALID", `${moved.ref} has moved. Fetch first.`);

  const current = branchIn(spec.gitDirectory);
  const violations = judgePush(
    git,
    REMOTE,
    branchesAndTags(listed),
    updates,
    { classify: classifier(spec.rules), allowSecrets: spec.rules.allowSecrets },
    {
      ownBranches: [...linesOf(readFileSync(spec.branches)), current ?? ""],
      isProject: () => true,
    },
  );
  if (violations.length > 0) {
    recordRefusal(violations, spec.refusals);
    return false;
  }
  const own = updates.filter(({ ref, id, old }) => id && (ref === current || !old));
  appendFileSync(spec.branches, own.map(({ ref }) => `${ref}\n`).join(""));

  const options = Array.from(
    { length: Number(env.GIT_PUSH_OPTION_COUNT ?? 0) },
    (_, index) => `--push-option=${env[`GIT_PUSH_OPTION_${index}`]}`,
  );
  // A lease makes the remote take only the very change that was judged.
  const leases = updates.map(({ ref, old }) => `--force-with-lease=${ref}:${old}`);
  const flags = [...(updates.length > 1 ? ["--atomic"] : []), ...options, ...leases];
  const refspecs = updates.map(({ ref, id }) => `${id}:${ref}`);
  const args = ["push", "--quiet", "--no-verify", ...flags, "--", REMOTE, ...refspecs];
  const { success, stderr } = tryGit(git, args, { online: true });
  process.stderr.write(withoutCredentials(stderr.toString()).replace(/^remote: /gm, ""));
  return success;
}
