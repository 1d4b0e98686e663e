/** A scoped run covers the files that git would track, and keeps their content in git's store. */
import { encodeName } from "../disk/names.ts";
import { fieldsOf, type Git, gitFailure, gitFields, gitLines, tryGit } from "./run.ts";

export function trackedPaths(git: Git): string[] {
  return gitFields(git, ["ls-files", "-z", "--cached"]);
}

/** By the ignore files alone, whatever the index holds. */
export function ignoredAmong(git: Git, paths: string[]): Set<string> {
  if (paths.length === 0) return new Set();
  // The prefix stops a name that starts with a colon from being read as pathspec magic.
  const input = paths.map((path) => `./${path}\0`).join("");
  const args = ["check-ignore", "--no-index", "-z", "--stdin"];
  const { exitCode, stdout, stderr } = tryGit(git, args, { input });
  if (exitCode !== 0 && exitCode !== 1) throw gitFailure("check-ignore", stderr);
  return new Set(fieldsOf(stdout).map((path) => path.slice(2)));
}

function quoted(path: string): string {
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `"${encodeName(path)
    .toString("latin1")
    .replace(/[^\w./-]/g, octal)}"\n`;
}

export type ObjectFormat = "sha1" | "sha256";

export function objectFormat(git: Git): ObjectFormat {
  return gitLines(git, ["rev-parse", "--show-object-format"])[0] === "sha256" ? "sha256" : "sha1";
}

export function blobId(bytes: Buffer, format: ObjectFormat): string {
  return new Bun.CryptoHasher(format).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

/** Stores the raw bytes of those files whose blob git lacks, touching no index or ref. */
export function storeBlobs(git: Git, pathsByBlob: Map<string, string>): void {
  const ids = [...pathsByBlob.keys()].map((id) => `${id}\n`).join("");
  const found = gitLines(git, ["cat-file", "--batch-check=%(objecttype)", "--buffer"], {
    input: ids,
  });
  const missing = [...pathsByBlob.values()].filter((_, index) => found[index] !== "blob");
  const input = missing.map(quoted).join("");
  if (input) gitLines(git, ["hash-object", "-w", "--no-filters", "--stdin-paths"], { input });
}
