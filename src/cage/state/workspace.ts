/** Where a run happens, and where its private files live. */
import { closeSync, existsSync, lstatSync, mkdirSync, openSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { isWithin } from "../../protect/paths.ts";
import { errorCode } from "../disk/directory.ts";
import { sha256 } from "../disk/file-state.ts";
import { tryLock } from "../process/libc.ts";

export interface Workspace {
  root: string;
  /** This root's own directory under Gatehouse's home. */
  state: string;
}

export function hasGitMarker(directory: string): boolean {
  return !!lstatSync(join(directory, ".git"), { throwIfNoEntry: false });
}

/**
 * The enclosing work tree, else the directory itself. Git is not asked: an interrupted run may have
 * left it unable to answer, or answering with another place.
 */
export function findWorkspace(home: string, cwd: string = process.cwd()): Workspace {
  const at = (root: string): Workspace => ({
    root,
    state: join(home, "cage", sha256(root).slice(0, 16)),
  });
  const start = realpathSync(cwd);
  for (let directory = start; ; directory = dirname(directory)) {
    const workspace = at(directory);
    if (hasGitMarker(directory) || existsSync(join(workspace.state, "journal"))) return workspace;
    if (directory === dirname(directory)) return at(start);
  }
}

/** Where a run keeps its push guard: unlike its other files, the command must be able to read it. */
export function guardDirectory(runId: string): string {
  return join(realpathSync(tmpdir()), `gatehouse-cage-${runId}`);
}

/** Where a run keeps the settings that it gives to a coding agent. The agent may save a login there. */
export function agentDirectory(runId: string): string {
  return `${guardDirectory(runId)}-agent`;
}

export function makePrivateDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** One run, watch or acceptance at a time for each root. */
export function lockWorkspace({ root, state }: Workspace): Disposable {
  const fix = "Set GATEHOUSE_HOME to a writable directory outside the work tree.";
  if (isWithin(state, root) || root === "/") {
    throw new GatehouseError("CAGE_HOME_INVALID", `${state} is inside ${root}. ${fix}`);
  }
  let descriptor: number;
  try {
    makePrivateDirectory(state);
    descriptor = openSync(join(state, "lock"), "w", 0o600);
  } catch (error) {
    throw new GatehouseError(
      "CAGE_HOME_INVALID",
      `Cannot write to ${state} (${errorCode(error)}). ${fix}`,
    );
  }
  if (tryLock(descriptor)) return { [Symbol.dispose]: () => closeSync(descriptor) };
  closeSync(descriptor);
  throw new GatehouseError(
    "CAGE_SESSION_ACTIVE",
    `A cage or a watch is already running in ${root}. Let it finish, or use another worktree.`,
  );
}
