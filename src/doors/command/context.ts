/** What a command's words do not say: where it runs, at which commit, and what its files hold. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { withoutOwnVariables } from "../../protect/secrets.ts";

export interface CommandContext {
  directory: string;
  /** Null outside a git repository, and before its first commit. */
  commit: string | null;
  /** The digest of the program, and of each argument that names a file. */
  files: Record<string, string>;
}

function readCommit(): string | null {
  if (!Bun.which("git")) return null;
  const command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"];
  const { success, stdout } = Bun.spawnSync(command, { env: withoutOwnVariables(process.env) });
  return success ? stdout.toString().trim() : null;
}

/** Undefined if the word names no regular file. Reading a pipe would take the command's input. */
async function digestOfFile(word: string): Promise<string | undefined> {
  const found = await stat(word).catch(() => undefined);
  if (!found?.isFile() || /^\/dev\/(fd\/|std)/.test(word)) return undefined;
  try {
    const hash = createHash("sha256");
    for await (const chunk of createReadStream(word)) hash.update(chunk);
    return `sha256:${hash.digest("hex")}`;
  } catch {
    // A program such as sudo may read what this process cannot. Any write changes the ctime.
    return `unreadable, last changed at ${found.ctime.toISOString()}`;
  }
}

export async function readContext([program = "", ...words]: string[]): Promise<CommandContext> {
  // What follows an equals sign counts too, as in `--file=plan.json`.
  const values = words.map((word) => word.slice(word.indexOf("=") + 1));
  const files = new Map<string, string>();
  for (const word of new Set([Bun.which(program) ?? program, ...words, ...values])) {
    const digest = await digestOfFile(word);
    if (digest) files.set(word, digest);
  }
  return { directory: process.cwd(), commit: readCommit(), files: Object.fromEntries(files) };
}

/** The names of all that differs, for a person to read. */
export function listChanges(before: CommandContext, after: CommandContext): string[] {
  const files = new Set([...Object.keys(before.files), ...Object.keys(after.files)]);
  return [
    ...(before.directory === after.directory ? [] : ["the directory"]),
    ...(before.commit === after.commit ? [] : ["the commit"]),
    ...[...files].filter((name) => before.files[name] !== after.files[name]),
  ];
}
