/** Lays out a sealed command's file system: all is read-only but the root and what ends with the run. */
import { tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithin } from "../../protect/paths.ts";
import { AGENT_LOGINS } from "../../protect/secrets.ts";
import { realPathOf } from "../disk/directory.ts";
import type { Environment } from "../git/run.ts";
import { type Isolation, protectedMounts, secretPaths } from "../process/isolate.ts";
import type { Session } from "../session.ts";
import { copyClaudeState, mountAgentHomes, type StartedAgent } from "./agent-homes.ts";
import { mountCaches } from "./caches.ts";
import { isFile, Mounts } from "./mounts.ts";
import { credentialFiles, transportFiles } from "./remotes.ts";
import type { Scratch } from "./scratch.ts";
import * as secrets from "./secrets.ts";
import { standInForGit } from "./stand-ins.ts";

export interface FileSystemParts {
  session: Session;
  isolation: Isolation;
  scratch: Scratch;
  home: string;
  caches: string[];
  canOverlay: boolean;
  agent: StartedAgent | undefined;
  /** The command's words, and those that run this program. */
  words: string[];
  /** The command's environment. */
  env: Environment;
  /** The providers' and the gateway's keys, each with the placeholder. */
  keys: secrets.Blanks;
}

/** Gives the command empty temporary directories, which also hides the sockets that programs put there. */
function replaceTemporary(mounts: Mounts, { scratch, home, session }: FileSystemParts): void {
  const realOf = (paths: string[]): string[] =>
    paths
      .flatMap((path) => realPathOf(path) ?? [])
      .filter((path) => path !== "/" && path !== home && !isWithin(path, session.tree.root));
  for (const path of realOf(["/run", "/var/run", process.env.XDG_RUNTIME_DIR ?? "/run"]))
    mounts.add(path, ["--tmpfs"]);
  for (const path of new Set(realOf(["/tmp", "/var/tmp", tmpdir()])))
    mounts.add(path, ["--bind", scratch.directory()]);
}

/** A program needs the package or the environment that it was installed with. */
function installationOf(path: string): string[] {
  const packages = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
  // A clone of Gatehouse runs from `bin/package.ts`, whether or not that directory is on the PATH.
  const aboveBin = /^(.+)\/bin(?:\/package\.ts)?$/.exec(path)?.[1];
  return [packages ?? [], aboveBin ?? [], path].flat();
}

/** Shows the command's programs and the PATH again, where they lie in a directory that was replaced. */
function showNamed(mounts: Mounts, { words, env, home, session }: FileSystemParts): void {
  const programs = [Bun.which(words[0] ?? "") ?? [], env.GIT_CONFIG_GLOBAL ?? [], words].flat();
  const named = [...(env.PATH ?? "").split(":"), ...programs.filter(isFile)].filter(isAbsolute);
  for (const path of named) {
    const real = realPathOf(path);
    if (!real) continue;
    const isApart = (one: string): boolean =>
      !mounts.has(one) && !isWithin(home, one) && !isWithin(session.tree.root, one);
    const whole = !mounts.isShown(real) && installationOf(real).find(isApart);
    if (whole) mounts.show(whole);
    // The way there may lead through a link in such a directory.
    const isLost = real !== path && !isFile(path) && /^\/(run|tmp)\//.test(path);
    if (isLost && !mounts.isShown(path)) mounts.add(path, ["--symlink", real]);
  }
}

/** The git directories are writable too, since a linked worktree commits to one outside the root. */
function showRoot(mounts: Mounts, { session, isolation, home }: FileSystemParts): void {
  const { tree, baseline, spec, settings } = session;
  const { gitDirectory, commonDirectory } = spec.repository ?? {};
  const writable = [tree.root, gitDirectory ?? [], commonDirectory ?? []].flat();
  for (const path of writable) {
    if (path === tree.root || !isWithin(path, tree.root)) mounts.showWritable(path);
  }
  for (const [flag, path = ""] of protectedMounts(tree, baseline)) {
    if (flag === "--ro-bind") mounts.show(path);
    else if (writable.some((top) => isWithin(path, top))) mounts.showWritable(path);
  }
  // Git outside the seal may run these during the run. A parent that is a mount cannot be renamed.
  for (const path of transportFiles(settings, process.env, home)) {
    if (!isWithin(path, tree.root)) continue;
    for (let parent = dirname(path); parent !== tree.root; parent = dirname(parent)) {
      if (mounts.isWritable(parent)) mounts.showWritable(parent);
    }
    mounts.show(path);
  }
  for (const path of isolation.readOnly) mounts.show(path);
  for (const path of isolation.writable) mounts.showWritable(path);
}

/** Gives the files in the root in which a key was blanked. */
function hideSecrets(mounts: Mounts, parts: FileSystemParts, neededLogins: string[]): string[] {
  const { session, isolation, scratch, home, env, keys, agent } = parts;
  const { tree, spec, settings } = session;
  const dropped = secrets.droppedValues(process.env, env);
  const inHome = [
    ...secrets.search(home, 4, (name) => !name.startsWith(".")),
    ...secrets.search(join(home, ".config"), 3),
    ...[".claude", ".codex", ".gemini"].flatMap((name) => secrets.search(join(home, name), 1)),
  ].filter(({ path }) => !isWithin(path, tree.root));
  const hidden = [
    ...isolation.hidden,
    ...secretPaths(tree),
    ...[...AGENT_LOGINS, ...secrets.MORE_CREDENTIALS].map((path) => join(home, path)),
    ...inHome.filter(secrets.isSecret).map(({ path }) => path),
    ...dropped.filter((value) => isAbsolute(value) && isFile(value)),
    ...credentialFiles(settings, process.env, home),
    ...secrets.listeningSockets(process.env),
  ];
  for (const path of hidden) if (!neededLogins.includes(realPathOf(path) ?? "")) mounts.hide(path);
  standInForGit(mounts, scratch, tree, hidden, keys);

  const others = dropped.filter((value) => !isAbsolute(value));
  const ofGit = secrets.gitSecrets(settings);
  const all = new Map([...others.map((value) => [value, "hidden"] as const), ...keys, ...ofGit]);
  const filesOf = (found: secrets.Found[]): string[] =>
    found.filter(({ entry }) => !entry.isDirectory()).map(({ path }) => path);
  const depthOf = (path: string): number => path.split("/").length;
  const { commonDirectory = "", gitDirectory = "", includes = [] } = spec.repository ?? {};
  const gitFiles = [
    ...[join(commonDirectory, "config"), join(gitDirectory, "config.worktree"), ...includes],
    ...[env.GIT_CONFIG_GLOBAL ?? "", "/etc/gitconfig", join(home, ".config/git/config")],
  ];
  const modules = commonDirectory
    ? secrets.search(join(commonDirectory, "modules"), 4, (name) => name !== "objects")
    : [];
  gitFiles.push(...filesOf(modules).filter((path) => basename(path) === "config"));
  const nearestFirst = filesOf(inHome).sort((one, other) => depthOf(one) - depthOf(other));
  const inSettings = (path: string): boolean => path.startsWith(join(home, "."));
  const outside = [
    ...gitFiles.filter(isAbsolute),
    ...isolation.readOnly,
    ...nearestFirst.filter(inSettings),
    ...nearestFirst.filter((path) => !inSettings(path)),
  ];
  secrets.blankFiles(
    mounts,
    scratch,
    outside,
    all,
    [...keys.values(), ...Object.values(env)].map(String),
  );
  const keepsKey = agent?.name === "claude-code" && agent.signsIn;
  copyClaudeState(mounts, scratch, home, (text) => secrets.blank(text, all), keepsKey);
  // A variable that only looks like a secret must not change a file that the command may commit.
  const inRoot = keys.size > 0 ? filesOf(secrets.search(tree.root, 4)) : [];
  return secrets.blankFiles(mounts, scratch, inRoot, keys);
}

export function layOutFiles(parts: FileSystemParts): { mounts: Mounts; blanked: string[] } {
  const { scratch, home, caches, canOverlay, agent } = parts;
  const mounts = new Mounts();
  mounts.add("/dev", ["--dev"]);
  mounts.add("/proc", ["--proc"]);
  replaceTemporary(mounts, parts);
  mounts.showListing(home);
  const neededLogins = mountAgentHomes(mounts, scratch, home, agent);
  mountCaches(mounts, caches, scratch, canOverlay);
  showRoot(mounts, parts);
  showNamed(mounts, parts);
  return { mounts, blanked: hideSecrets(mounts, parts, neededLogins) };
}
