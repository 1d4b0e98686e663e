/** Reads secrets from files, a pipe or a prompt. Never from flags: other users can read those. */
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { GatehouseError } from "../../../base/errors.ts";
import { LIMITS } from "../../../wire/limits.ts";
import { readText } from "../../kit/read-file.ts";

/** Without a file, or with `-`, it is the next line of standard input. */
export type Wanted = [name: string, file: string | undefined];

function readFile(name: string, file: string): Promise<string> {
  // A secret that was typed in place of a file's name would otherwise be printed in the error.
  if (/^(https?:|xox|[\da-f]{32}$)/.test(file)) {
    const message = `Give the name of a file that holds the ${name}, or leave it out to be asked.`;
    throw new GatehouseError("INVALID_REQUEST", message);
  }
  return readText(file, LIMITS.secretFileBytes);
}

/** The lines that are not blank. At a terminal, what is typed is not shown. */
async function* typedLines(): AsyncGenerator<string, void> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output, terminal: process.stdin.isTTY });
  lines.on("SIGINT", () => lines.close());
  try {
    for await (const line of lines) if (line.trim()) yield line;
  } finally {
    lines.close();
  }
}

export async function readSecrets(wanted: Wanted[]): Promise<string[]> {
  const lines = typedLines();
  async function ask(name: string): Promise<string> {
    // Reading starts before the prompt is shown, so that the terminal has already stopped echoing.
    const line = lines.next();
    if (process.stdin.isTTY) process.stderr.write(`${name} (not shown): `);
    const { value = "" } = await line;
    if (process.stdin.isTTY) process.stderr.write("\n");
    return value;
  }
  try {
    const secrets: string[] = [];
    for (const [name, file = "-"] of wanted) {
      const secret = (await (file === "-" ? ask(name) : readFile(name, file))).trim();
      const place = file === "-" ? "Standard input" : file;
      if (!secret) {
        throw new GatehouseError(
          "MISSING_FIELDS",
          `${place} gave no ${name}. Nothing was changed.`,
        );
      }
      secrets.push(secret);
    }
    return secrets;
  } finally {
    await lines.return();
  }
}
