/** Finds secrets that `--hide-secrets` does not know by name, and keeps them from a sealed command. */
import { type Dirent, readFileSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { isCredentialVariable, isSecretFile } from "../../protect/secrets.ts";
import { bestEffort } from "../best-effort.ts";
import { realPathOf } from "../disk/directory.ts";
import { readStart } from "../disk/start.ts";
import type { Environment, Setting } from "../git/run.ts";
import { entriesOf, type Mounts, statsOf } from "./mounts.ts";
import { SHORTEST_SECRET } from "./providers.ts";
import type { Scratch } from "./scratch.ts";

/** Each secret, and what stands in its place. */
export type Blanks = Map<string, string>;

export interface Found {
  path: string;
  entry: Dirent;
}

const SEARCHED = { directories: 300, files: 400, fileBytes: 256 * 1024 };
const SKIPPED = /^(node_modules|\.git|\.?venv|__pycache__|site-packages)$/;
const HISTORY = /_history$|^\.(histfile|viminfo|Xauthority)$/;
const START_UP = /^\.(\w*rc|\w*profile|zshenv|\w+_(aliases|login))(\.local)?$/;
const ASSIGNMENT = /^([ \t]*(?:export[ \t]+)?(\w+)=)(["']?)([^\s"'$`(){};\\]{8,})\3(?=\s|$)/gm;

/** Stores of credentials in the home directory that no hook needs to know of. */
export const MORE_CREDENTIALS = `.config/git/credentials .config/hub .config/glab-cli .config/op
  .config/containers/auth.json .config/rclone .cache/huggingface/token .gem/credentials
  .gradle/gradle.properties .m2/settings.xml .password-store .local/share/keyrings
  .local/share/fish/fish_history .mozilla .config/google-chrome .config/chromium
  .config/BraveSoftware .config/microsoft-edge`.split(/\s+/);

/** What lies in a directory, nearest first, down to `depth` levels and up to a limit. */
export function search(top: string, depth: number, enters = (_name: string) => true): Found[] {
  const found: Found[] = [];
  const queue = [{ directory: top, level: 1 }];
  for (const [count, { directory, level }] of queue.entries()) {
    if (count === SEARCHED.directories) break;
    for (const entry of entriesOf(directory)) {
      const path = join(directory, entry.name);
      found.push({ path, entry });
      if (level < depth && entry.isDirectory() && !SKIPPED.test(entry.name) && enters(entry.name))
        queue.push({ directory: path, level: level + 1 });
    }
  }
  return found;
}

export function isSecret({ path, entry }: Found): boolean {
  if (entry.isDirectory()) return false;
  return entry.isSocket() || HISTORY.test(entry.name) || isSecretFile(path, readStart);
}

/** A value such as "password" is under a secret's name too, and must not be blanked in every file. */
const looksRandom = (value: string): boolean =>
  value.length >= (/\d/.test(value) ? SHORTEST_SECRET : 20);

/** The secrets in variables that the command does not get. One that is a path names a secret file. */
export function droppedValues(own: Environment, given: Environment): string[] {
  return Object.entries(own).flatMap(([name, value = ""]) => {
    const isDropped = given[name] !== value && isCredentialVariable(name, value);
    return isDropped && (isAbsolute(value) || looksRandom(value)) ? value : [];
  });
}

/** Passwords and tokens in git's settings, as a CI system's checkout leaves them. */
export function gitSecrets(settings: Setting[]): Blanks {
  return new Map(
    settings.flatMap(([key, value]): [string, string][] => {
      const users = `${key} ${value}`.match(/(?<=https?):\/\/[^/@\s]+@/g) ?? [];
      const secret =
        (/^http\.(.*\.)?extraheader$/.test(key) && /\S+$/.exec(value)?.[0]) ||
        (key.startsWith("credential.") && /password=([^\s"';$]+)/.exec(value)?.[1]) ||
        (/(token|password|pass|secret)$/.test(key) && value) ||
        "";
      const blanks = users.map((user): [string, string] => [user, "://"]);
      return secret.length >= SHORTEST_SECRET ? [...blanks, [secret, "hidden"]] : blanks;
    }),
  );
}

export function blank(text: string, blanks: Blanks): string {
  return [...blanks].reduce((rest, [secret, other]) => rest.replaceAll(secret, other), text);
}

/** A shell's start-up file may export secrets that the cage's own environment never had. */
function withoutExports(text: string, kept: string[]): string {
  return text.replace(ASSIGNMENT, (line, start, name, _quote, value) => {
    const isSecret = isCredentialVariable(name, value) && !isAbsolute(value);
    return isSecret && !kept.includes(value) ? `${start}""` : line;
  });
}

/**
 * Puts a read-only copy, with its secrets blanked, in the place of each file that holds one. Gives
 * those files. `kept` are values that the command has anyway.
 */
export function blankFiles(
  mounts: Mounts,
  scratch: Scratch,
  paths: string[],
  blanks: Blanks,
  kept?: string[],
): string[] {
  return paths.slice(0, SEARCHED.files).flatMap((path) => {
    const real = realPathOf(path);
    const stats = statsOf(real);
    if (!real || !mounts.isShown(real) || !stats?.isFile() || stats.size > SEARCHED.fileBytes)
      return [];
    let text = "";
    // What this process cannot read, the command cannot either.
    bestEffort(() => {
      text = readFileSync(real, "latin1");
    });
    const plain = blank(text, blanks);
    const copy = kept && START_UP.test(basename(path)) ? withoutExports(plain, kept) : plain;
    if (copy === text) return [];
    mounts.add(real, ["--ro-bind", scratch.file(Buffer.from(copy, "latin1"), stats.mode)]);
    return real;
  });
}

/** A read-only mount does not stop a connection, so each socket that is in sight must be covered. */
export function listeningSockets(env: Environment): string[] {
  const bound = readFileSync("/proc/net/unix", "utf8").match(/(?<= )\/.*$/gm) ?? [];
  const named = [env.SSH_AUTH_SOCK, env.DOCKER_HOST, env.CONTAINER_HOST, env.TMUX?.split(",")[0]];
  const paths = [...bound, ...named.map((value) => value?.replace(/^unix:\/\//, "") ?? "")];
  return [...new Set(paths)].filter((path) => statsOf(path)?.isSocket());
}
