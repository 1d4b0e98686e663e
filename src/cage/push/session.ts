/**
 * The push guard of a run. Git settings in the command's environment send every push through a
 * remote helper, which `--no-verify` cannot skip. A pre-push hook catches an address that slips
 * past the helper's prefix. Nothing is written to the repository.
 */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../base/text.ts";
import type { Rules } from "../../protect/rules.ts";
import { MAX_BYTES } from "../baseline/snapshot.ts";
import { readFileState, sha256 } from "../disk/file-state.ts";
import { remotesIn, rewriteAddress } from "../git/remotes.ts";
import { branchIn, hooksPathIn, type Repository } from "../git/repository.ts";
import { type Environment, type Git, linesOf, type Setting, withSettings } from "../git/run.ts";
import type { Session } from "../session.ts";
import { guardDirectory } from "../state/workspace.ts";
import type { RefusedPush } from "./judge.ts";
import { projectAddress } from "./project.ts";
import { invocation, prePushLines, script } from "./shell.ts";

/** What the helper and the hook know of the run. */
export interface PushGuardSpec {
  git: string;
  rules: Rules;
  commonDirectory: string;
  tips: string[];
  /** Digests of the remotes' addresses, which may hold credentials. */
  addresses: string[];
  /** The digest of the address of the project that forks are measured against. */
  project: string | null;
}

export interface PushGuard extends Disposable {
  directory: string;
  /** The files in that directory to which the helper and the hook append. */
  writableFiles: string[];
  guarded(env: Environment): Environment;
  refusals(): RefusedPush[];
  /** The top directories of the worktrees in which the command has checked out or committed. */
  worktreesUsed(): string[];
}

export const FILES = {
  spec: "spec.json",
  settings: "config",
  refusals: "refusals.jsonl",
  branches: "own-branches",
  worktrees: "own-worktrees",
};

function configText(settings: Setting[]): string {
  const quoted = (text: string): string =>
    `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
    const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
    return `[${header}]\n\t${name} = ${quoted(value)}\n`;
  });
  return lines.join("");
}

/**
 * The guard's empty `pushInsteadOf` loses to a `pushurl`, and to any longer one of the user's. These
 * settings lead such addresses to the helper too.
 */
function remoteSettings(settings: Setting[], prefix: string): Setting[] {
  return remotesIn(settings).flatMap(({ name, urls, pushUrls }) => [
    ...pushUrls.map((url): Setting => [`url.${prefix}${url}.insteadOf`, url]),
    ...urls.flatMap((url): Setting[] => {
      const rewritten = rewriteAddress(url, settings, "pushinsteadof");
      if (rewritten === undefined) return [];
      const address = prefix + rewritten;
      // For a push to the address itself, and for one to the remote by its name.
      const byAddress: Setting = [`url.${address}.pushInsteadOf`, url];
      return pushUrls.length > 0 ? [byAddress] : [byAddress, [`remote.${name}.pushurl`, address]];
    }),
  ]);
}

/** The repository's hooks, each reached through a script of the same name. */
function hookScripts(
  repository: Repository,
  settings: Setting[],
  guard: string,
  prefix: string,
  worktreesFile: string,
): Map<string, string> {
  // A relative hooks path is relative to whichever worktree the hook runs in.
  const configured = hooksPathIn(settings);
  const own = configured && !/^[~%/]/.test(configured) ? configured : repository.hooksDirectory;
  const hook = (name: string): string => shellWord(`${own}/${name}`);
  const present = existsSync(`${repository.hooksDirectory}/.`)
    ? readdirSync(repository.hooksDirectory)
    : [];
  const names = present.filter((name) => /^[a-z][a-z0-9-]+$/.test(name));
  const forward = (name: string): string => `[ ! -x ${hook(name)} ] || exec ${hook(name)} "$@"`;
  const scripts = new Map(names.map((name) => [name, script(forward(name))]));
  // These two tell the command's work in another worktree from a person's.
  for (const name of ["post-checkout", "post-commit"]) {
    scripts.set(name, script(`pwd -P >> ${shellWord(worktreesFile)}`, forward(name)));
  }
  const unlessHelped = `{ [ -n "$helped" ] || ${guard}; }`;
  return scripts.set(
    "pre-push",
    script(
      `case $2 in ${prefix}*) helped=1 ;; *) helped= ;; esac`,
      `set -- "$1" "\${2#${prefix}}"`,
      ...prePushLines(unlessHelped, hook("pre-push")),
    ),
  );
}

function linesIn(directory: string, name: string): string[] {
  return linesOf(readFileState(directory, name, MAX_BYTES)?.bytes ?? Buffer.alloc(0));
}

/** The command can write to this file, so only well-formed fields are taken from it. */
function readRefusals(directory: string): RefusedPush[] {
  const texts = (value: unknown): string[] => (Array.isArray(value) ? value.map(String) : []);
  return linesIn(directory, FILES.refusals).map((line) => {
    try {
      const { refs, paths } = JSON.parse(line);
      return { refs: texts(refs), paths: texts(paths) };
    } catch {
      return { refs: [], paths: [] };
    }
  });
}

export function openPushGuard(
  { spec, settings }: Session,
  git: Git,
  self: string[],
): PushGuard | null {
  const { repository, rules, id } = spec;
  if (!repository) return null;
  const directory = guardDirectory(id);
  mkdirSync(directory, 0o700);
  const at = (name: string): string => join(directory, name);
  // A name of its own lets one cage run inside another.
  const helper = `gatehouse-${id.slice(-4)}`;
  const prefix = `${helper}::`;
  const { commonDirectory, tips } = repository;
  const addresses = remotesIn(settings).flatMap(({ urls, pushUrls }) =>
    [...urls, ...pushUrls].map(sha256),
  );
  const project = projectAddress(repository.root, settings);
  const guardSpec: PushGuardSpec = {
    git: git.program,
    rules,
    commonDirectory,
    tips,
    addresses,
    project: project && sha256(project),
  };

  const literal = commonDirectory.replace(/[*?[\\]/g, "\\$&");
  const files = {
    [FILES.spec]: JSON.stringify(guardSpec),
    [FILES.refusals]: "",
    [FILES.worktrees]: "",
    [FILES.branches]: `${branchIn(repository.gitDirectory) ?? ""}\n`,
    [FILES.settings]: configText([
      [`url.${prefix}.pushInsteadOf`, ""],
      [`protocol.${helper}.allow`, "always"],
      // Git finds the helper by this alias, since a login shell would drop it from the PATH.
      [`alias.remote-${helper}`, `!${shellWord(at("helper"))}`],
      [`includeIf.gitdir:${literal}.path`, at("own-config")],
      [`includeIf.gitdir:${literal}/worktrees/.path`, at("own-config")],
    ]),
    "own-config": configText([
      ["core.hooksPath", at("hooks")],
      ...remoteSettings(settings, prefix),
    ]),
    helper: script(invocation(self, "guard", "session-helper", "--", directory)),
  };
  const hooks = hookScripts(
    repository,
    settings,
    invocation(self, "guard", "session-hook", "--", directory),
    prefix,
    at(FILES.worktrees),
  );
  mkdirSync(at("hooks"));
  for (const [name, text] of Object.entries(files)) writeFileSync(at(name), text, { mode: 0o700 });
  for (const [name, text] of hooks) writeFileSync(at(`hooks/${name}`), text, { mode: 0o700 });

  return {
    directory,
    writableFiles: [at(FILES.refusals), at(FILES.branches), at(FILES.worktrees)],
    guarded: (env) => ({
      ...withSettings(env, [["include.path", at(FILES.settings)]]),
      // Where this list is set, it overrules `protocol.*.allow`.
      ...(env.GIT_ALLOW_PROTOCOL && { GIT_ALLOW_PROTOCOL: `${env.GIT_ALLOW_PROTOCOL}:${helper}` }),
    }),
    refusals: () => readRefusals(directory),
    worktreesUsed: () => linesIn(directory, FILES.worktrees),
    [Symbol.dispose]: () => rmSync(directory, { recursive: true, force: true }),
  };
}
