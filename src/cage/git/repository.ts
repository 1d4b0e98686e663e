/** What is learnt about a repository before the command starts, and trusted from then on. */
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { MEBIBYTE, readFileState } from "../disk/file-state.ts";
import { withoutOwnSecrets } from "../process/environment.ts";
import {
  ambientGit,
  type Environment,
  fieldsOf,
  type Git,
  gitFailure,
  linesOf,
  type Setting,
  settingOf,
  tryGit,
} from "./run.ts";

export interface Repository {
  root: string;
  gitDirectory: string;
  commonDirectory: string;
  hooksDirectory: string;
  /** Files that the repository's own configuration includes. */
  includes: string[];
  head: string | null;
  /** The tips of all local and remote-tracking branches. */
  tips: string[];
  /** What every ref pointed at, tags and stashes included. */
  known: string[];
}

const LOCATING = /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX)$/;

export function withoutLocation(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATING.test(name)));
}

/** Git, pinned so that a later pointer file or `core.worktree` cannot send it elsewhere. */
export function gitFor({ root, gitDirectory, commonDirectory }: Repository): Git {
  const pinned = { GIT_DIR: gitDirectory, GIT_COMMON_DIR: commonDirectory, GIT_WORK_TREE: root };
  const env = { ...withoutLocation(withoutOwnSecrets(process.env)), ...pinned };
  return { ...ambientGit(), cwd: root, env };
}

const SHOW_REFS = ["show-ref", "--head"];

function refsIn(output: Buffer): Map<string, string> {
  return new Map(linesOf(output).map((line) => line.split(" ").reverse() as [string, string]));
}

/** Every ref and HEAD, by name. Git exits 1 where there are none. */
export function refsOf(git: Git): Map<string, string> {
  const { exitCode, stdout, stderr } = tryGit(git, SHOW_REFS);
  if (exitCode !== 0 && exitCode !== 1) throw gitFailure("show-ref", stderr);
  return refsIn(stdout);
}

export function hooksPathIn(settings: Setting[]): string | undefined {
  return settings.findLast(([key]) => key === "core.hookspath")?.[1];
}

/** The full name of the branch that is checked out, if one is. */
export function currentBranch(git: Git): string | undefined {
  return linesOf(tryGit(git, ["symbolic-ref", "--quiet", "HEAD"]).stdout)[0];
}

/** The same from a git directory's HEAD file, for where starting git would cost too much. */
export function branchIn(gitDirectory: string): string | undefined {
  const text = readFileState(gitDirectory, "HEAD", MEBIBYTE)?.bytes?.toString() ?? "";
  return /^ref: (.+)/.exec(text)?.[1];
}

/** Runs git without the cage's overrides, for questions that start no program and need the user's real settings. */
async function ask({ program, cwd, env }: Git, args: string[], passing = [0]): Promise<Buffer> {
  const child = Bun.spawn([program, ...args], { cwd, env, stderr: "pipe" });
  const [stdout, stderr] = await Promise.all([child.stdout.bytes(), child.stderr.bytes()]);
  if (!passing.includes(await child.exited)) throw gitFailure(args[0], Buffer.from(stderr));
  return Buffer.from(stdout);
}

function includedFile(root: string, origin: string, value: string): string {
  if (value.startsWith("~/")) return join(homedir(), value.slice(2));
  return resolve(root, dirname(origin.replace(/^file:/, "")), value);
}

/** The settings may hold credentials, so they are kept apart from what the journal stores. */
export async function inspectRepository(
  root: string,
): Promise<{ repository: Repository; settings: Setting[] }> {
  const env = { ...withoutLocation(process.env), GIT_CEILING_DIRECTORIES: dirname(root) };
  const git = { ...ambientGit(), cwd: root, env };
  const places = ["--absolute-git-dir", "--git-common-dir", "--git-path", "hooks"];
  const answers = [
    ask(git, ["rev-parse", "--path-format=absolute", ...places]),
    ask(git, ["config", "--list", "-z", "--show-scope", "--show-origin"]),
    ask(git, SHOW_REFS, [0, 1]),
  ] as const;
  const [located, configured, shown] = await Promise.all(answers);
  const [gitDirectory, commonDirectory, hooksDirectory, extra] = linesOf(located);
  if (!gitDirectory || !commonDirectory || !hooksDirectory || extra) {
    const message =
      "Could not locate the repository. Use git 2.31 or newer, in a path with no newline.";
    throw new GatehouseError("CAGE_GIT_FAILED", message);
  }

  const settings: Setting[] = [];
  const includes: string[] = [];
  const fields = fieldsOf(configured);
  for (let at = 0; at < fields.length; at += 3) {
    const [scope, origin = "", field = ""] = fields.slice(at, at + 3);
    const [key, value] = settingOf(field);
    settings.push([key, value]);
    if ((scope === "local" || scope === "worktree") && /^include(if\..*)?\.path$/.test(key)) {
      includes.push(includedFile(root, origin, value));
    }
  }

  const refs = refsIn(shown);
  const branches = [...refs].filter(([name]) => /^(HEAD$|refs\/(heads|remotes)\/)/.test(name));
  const history = {
    head: refs.get("HEAD") ?? null,
    tips: [...new Set(branches.map(([, id]) => id))],
    known: [...new Set(refs.values())],
  };
  return {
    repository: { root, gitDirectory, commonDirectory, hooksDirectory, includes, ...history },
    settings,
  };
}
