/** This computer, as the analysis of a command sees it. Nothing here changes anything. */
import { type Dirent, readdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { readStart } from "../../cage/disk/start.ts";
import { fold, isWithin } from "../../protect/paths.ts";
import { loginTest, secretRule } from "../../protect/secrets.ts";
import type { ListedPath, Machine } from "../../protect/shell/model.ts";
import { LIMITS } from "../../wire/limits.ts";
import { physical, spellingsOf } from "./files.ts";

export interface Surroundings {
  home: string;
  /** Gatehouse's own directories and database, which may hold a gateway's master secret. */
  ownPaths: string[];
  variables: Machine["variables"];
}

export const GIT_TIMEOUT_MS = 3000;

/** These hold very many files, and none that is the project's own. */
const UNLISTED =
  /(^|\/)(node_modules|site-packages|__pycache__|\.git\/(objects|modules))$|^\/(proc|sys|dev)$/;

/** The tool runs as the same user, so what cannot be opened here is closed to it too. */
function orNothing<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

const entriesOf = (directory: string): Dirent[] =>
  orNothing(() => readdirSync(directory, { withFileTypes: true })) ?? [];

export class LocalMachine implements Machine {
  readonly home: string;
  readonly variables: Machine["variables"];
  readonly read = readStart;
  readonly #homes: string[];
  readonly #loginTests: ((path: string) => boolean)[];
  readonly #own: string[];
  readonly #listings = new Map<string, ListedPath[]>();
  readonly #deadline = performance.now() + 1000 * LIMITS.hookGuardSeconds;

  constructor({ home, ownPaths, variables }: Surroundings) {
    this.home = home;
    this.variables = variables;
    this.#homes = [...new Set([home, physical(home)])];
    this.#loginTests = this.#homes.map((one) => loginTest(one, variables, readStart));
    this.#own = ownPaths.flatMap((path) => [path, physical(path)]).map(fold);
  }

  /** Throws once judging has taken too long. No timer can interrupt it, and a late hook permits. */
  spend(): void {
    if (performance.now() > this.#deadline)
      throw new Error("The call names too many files to check. Split it");
  }

  /** The rule that makes a normalised path secret, if any. */
  secrecy(path: string): string | undefined {
    if (this.#loginTests.some((isLogin) => isLogin(path))) return "home_credentials";
    return (
      this.#homes.map((home) => secretRule(path, home, readStart)).find(Boolean) ??
      (this.#own.some((own) => isWithin(fold(path), own)) ? "gatehouse_home" : undefined)
    );
  }

  isSecret(path: string, isListed = false): boolean {
    this.spend();
    return (isListed ? [resolve(path)] : spellingsOf(path)).some((one) => this.secrecy(one));
  }

  kind(path: string): "file" | "directory" | undefined {
    const status = orNothing(() => statSync(path, { throwIfNoEntry: false }));
    return status && (status.isDirectory() ? "directory" : "file");
  }

  names(directory: string): string[] {
    return entriesOf(directory)
      .map(({ name }) => name)
      .sort();
  }

  below(directory: string): ListedPath[] {
    const top = physical(directory);
    const found = this.#listings.get(top) ?? [];
    if (found.length > 0) return found;
    this.#listings.set(top, found);
    const waiting = [""];
    for (const prefix of waiting) {
      this.spend();
      if (found.length >= LIMITS.hookListedFiles) break;
      if (UNLISTED.test(resolve(top, prefix))) continue;
      for (const entry of entriesOf(`${top}/${prefix}`)) {
        const [path, isDirectory] = [prefix + entry.name, entry.isDirectory()];
        found.push({ path, isDirectory });
        if (isDirectory) waiting.push(`${path}/`);
      }
    }
    return found;
  }

  // Most calls need neither git nor RE2. The analysis cannot wait for an import, so these two require.
  git(directory: string, args: string[]): string[] {
    this.spend();
    if (this.kind(directory) !== "directory" || !Bun.which("git")) return [];
    const {
      ambientGit,
      linesOf,
      tryGit,
    }: typeof import("../../cage/git/run.ts") = require("../../cage/git/run.ts");
    const git = { ...ambientGit(), cwd: directory, timeout: GIT_TIMEOUT_MS };
    const { success, stdout, exitedDueToTimeout } = tryGit(git, [
      "-c",
      "core.quotePath=false",
      ...args,
    ]);
    if (exitedDueToTimeout) throw new Error(`git ${args[0]} gave no answer in time. Try again`);
    return success ? linesOf(stdout) : [];
  }

  compile(pattern: string, ignoresCase: boolean): ((line: string) => boolean) | undefined {
    const { RE2JS }: typeof import("re2js") = require("re2js");
    const compiled = orNothing(() =>
      RE2JS.compile(pattern, ignoresCase ? RE2JS.CASE_INSENSITIVE : 0),
    );
    return compiled && ((line) => compiled.test(line));
  }

  fitsGlob(glob: string, text: string): boolean {
    // To Bun, and not to a shell, a leading `!` negates.
    return new Bun.Glob(glob.replace(/^!/, "\\!")).match(text);
  }
}
