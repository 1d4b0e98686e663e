/** `--isolate`: a mount namespace, made by bubblewrap, in which protected paths are read-only. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { isWithin } from "../../protect/paths.ts";
import { HOME_CREDENTIALS, isSecretFile } from "../../protect/secrets.ts";
import { revertsByRule } from "../baseline/coverage.ts";
import type { Baseline } from "../baseline/snapshot.ts";
import type { GuardedTree } from "../baseline/tree.ts";
import { ancestorsOf } from "../disk/names.ts";
import { filesBelow } from "../disk/scanner.ts";
import { readStart } from "../disk/start.ts";

export interface Isolation {
  /** Gatehouse's own files and directories. */
  hidden: string[];
  readOnly: string[];
  /** Files inside `readOnly` that stay writable. */
  writable: string[];
  hideSecrets: boolean;
}

/** Bubblewrap takes 9,000 arguments, and a mount needs three. */
export const MAX_MOUNTS = 2500;
const NAMESPACES = [
  "--dev-bind",
  "/",
  "/",
  "--unshare-pid",
  "--proc",
  "/proc",
  "--cap-drop",
  "ALL",
];
export const SIGNALS = ["INT", "QUIT", "TERM", "HUP"];
export const TOO_MANY_MOUNTS = `it needs over ${MAX_MOUNTS} mounts. Protect directories rather than globs.`;
export const NO_BUBBLEWRAP = 'bwrap is not on the PATH. Install the "bubblewrap" package.';
export const USER_NAMESPACES_FIX =
  'It needs GNU coreutils 8.31 or newer, and user namespaces. On Ubuntu, run "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"; a container must allow them too.';

function unavailable(reason: string): GatehouseError {
  return new GatehouseError("CAGE_ISOLATION_UNAVAILABLE", `Cannot isolate the command: ${reason}`);
}

/** A directory is mounted whole where any name in it would be protected. */
export function protectedMounts({ root, coverage }: GuardedTree, baseline: Baseline): string[][] {
  const reverts = (path: string): boolean => revertsByRule(coverage.match(path));
  const overridden = [...baseline.entries.keys()].filter(
    (path) => coverage.match(path)?.overridden,
  );
  const locked = new Set<string>();
  const pinned = new Set<string>();
  for (const [path, { type }] of [...baseline.entries].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const ancestors = ancestorsOf(path).filter((parent) => !isWithin(root, join(root, parent)));
    if (!reverts(path) || ancestors.some((parent) => locked.has(parent))) continue;
    const isWhole =
      type === "directory" &&
      reverts(`${path}/\0`) &&
      !overridden.some((one) => isWithin(one, path));
    if ((type !== "file" && !isWhole) || !path.isWellFormed()) continue;
    locked.add(path);
    // A mount point cannot be renamed, and renaming a parent would carry the mount away.
    for (const parent of ancestors.reverse()) pinned.add(parent);
  }
  const mount = (flag: string) => (path: string) => [flag, join(root, path), join(root, path)];
  return [...["", ...pinned].map(mount("--bind")), ...[...locked].map(mount("--ro-bind"))];
}

export function secretPaths({ root, coverage }: GuardedTree): string[] {
  const inTree = filesBelow(root, "", (directory) => coverage.enters(directory)).filter(
    (path) => isSecretFile(join(root, path), readStart) && !/(^|\/)\.git\/config$/.test(path),
  );
  return [
    ...inTree.map((path) => join(root, path)),
    ...HOME_CREDENTIALS.map((path) => join(homedir(), path)),
  ];
}

/** A stand-in directory is private, since some programs refuse one that is not. */
function hidingMounts(paths: string[]): string[][] {
  const real = [...new Set(paths.filter(existsSync).map((path) => realpathSync(path)))];
  return real
    .filter((path) => !real.some((other) => other !== path && isWithin(path, other)))
    .map((path) =>
      statSync(path).isDirectory()
        ? ["--perms", "0700", "--tmpfs", path]
        : ["--ro-bind", "/dev/null", path],
    );
}

/** The words that go before the command. Throws unless they really start a process here. */
export function isolationPrefix(
  tree: GuardedTree,
  baseline: Baseline,
  isolation: Isolation,
): string[] {
  const mounts = [
    ...protectedMounts(tree, baseline),
    ...isolation.readOnly.map((path) => ["--ro-bind", path, path]),
    ...isolation.writable.map((path) => ["--bind", path, path]),
    ...hidingMounts([...isolation.hidden, ...(isolation.hideSecrets ? secretPaths(tree) : [])]),
  ];
  if (mounts.length > MAX_MOUNTS) throw unavailable(TOO_MANY_MOUNTS);
  return prefixFor(mounts);
}

/** Throws, with the fix, unless a directory can really be made read-only here. */
export function tryIsolation(): void {
  const directory = realpathSync(tmpdir());
  const isLocked = [
    ...prefixFor([["--ro-bind", directory, directory]]),
    "test",
    "!",
    "-w",
    directory,
  ];
  if (!Bun.spawnSync(isLocked).success) throw unavailable("a read-only mount could be written to.");
}

function prefixFor(mounts: string[][]): string[] {
  if (process.platform !== "linux") throw unavailable("this needs Linux. Use a Linux container.");
  const [bwrap, env] = [Bun.which("bwrap"), Bun.which("env") ?? "env"];
  if (!bwrap) throw unavailable(NO_BUBBLEWRAP);
  // A signal would make bubblewrap kill the command at once, so bubblewrap ignores signals and the command gets them back.
  const prefix = [
    ...[env, `--ignore-signal=${SIGNALS}`, bwrap, ...NAMESPACES, "--die-with-parent"],
    ...mounts.flat(),
    ...["--chdir", process.cwd(), "--", env, `--default-signal=${SIGNALS}`, "--"],
  ];
  const { success, stderr } = Bun.spawnSync([...prefix, "true"]);
  if (success) return prefix;
  throw unavailable(`${stderr.toString().trim().split("\n")[0]}\n${USER_NAMESPACES_FIX}`);
}
