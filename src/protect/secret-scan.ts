/**
 * Finds secrets in a file, with secretlint's recommended rules and two of our own.
 * The rules run without secretlint's engine, whose profiler keeps a record of every file for good.
 */
import type { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";
import type { SecretFinding } from "./secret-findings.ts";

/** A secret in one version of a file. `digest` stands for its value, which never leaves this module. */
export interface Sighting {
  line: number;
  kind: string;
  digest: string;
}

interface RuleHit {
  at: number;
  kind: string;
  value: string;
}

/**
 * `filter-comments` obeys `secretlint-disable`, which an agent could write. `gcp` opens the file's
 * path on this machine's disk, and the rule for private keys finds its JSON keys too.
 */
const RULES = rules.filter(({ meta }) => !/-(filter-comments|gcp)$/.test(meta.id));
/** For the AWS rule, which otherwise finds a key only beside a variable of one name. */
const OPTIONS = { enableIDScanRule: true };
const OWN_RULES = Object.entries({
  "Gatehouse key": /aps_live_[\da-f]{64}/g,
  // Ed25519 and P-256 keys, which are too short for secretlint's rule.
  "private key": /-----BEGIN (EC )?PRIVATE KEY-----(\s|\\[rn]){1,40}M[C-H][A-Za-z\d+/]{62}/g,
});

/** Text is scanned a piece at a time. The margin is longer than anything that a rule matches. */
const PIECE = 256 * 1024;
const MARGIN = 16 * 1024;
/** Git too calls a file binary if it has a NUL this early. */
const BINARY_PROBE = 8000;

const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");

const ADDRESS = /^[\w:+]+:\/\/[^:/]*:(?<password>[^@]*)@(?<host>[\w.-]*)/;
const PLACEHOLDER = /^<.*>$|^(some|my|your|secret|test|db)?[-_]?(pass(word|wd)?|pwd|secret)$/i;
/** This machine, and the names that RFC 2606 reserves for examples. */
const NO_REAL_HOST = /^127\.0\.0\.1$|(^|\.)(localhost|example(\.(com|net|org))?|invalid|test)$/i;

/** What the rules report that opens no door: a manual's sample URL, or the id of an account or role. */
function isHarmless({ kind, value }: RuleHit): boolean {
  if (kind === "AWS Account ID") return true;
  if (kind === "AWS Access Key ID") return !/^A[KS]IA/.test(value);
  const { password = "", host = "" } = ADDRESS.exec(value)?.groups ?? {};
  return PLACEHOLDER.test(password) || NO_REAL_HOST.test(host);
}

/** A message reads "found KIND: VALUE". It is given no values, so the kind cannot hold one. */
function kindOf(message: string): string {
  return message.replace(/^found |(\(.*\))?:.*$/gs, "");
}

function matchesIn(path: string, content: string): RuleHit[] {
  const matches = OWN_RULES.flatMap(([kind, pattern]) =>
    [...content.matchAll(pattern)].map(
      ({ index, 0: value }): RuleHit => ({ at: index, kind, value }),
    ),
  );
  type Messages = Record<string, { en(values: object): string }>;
  const context = {
    createTranslator: (messages: Messages) => (id: string, values: object) => ({
      kind: kindOf(messages[id]?.en({}) ?? id),
      value: Object.values(values).join("\n"),
    }),
    report: ({ message, range }: { message: Omit<RuleHit, "at">; range: [number, number] }) =>
      matches.push({ ...message, at: range[0] }),
  } as unknown as SecretLintRuleContext;
  const source = { content, filePath: path } as SecretLintSourceCode;
  for (const rule of RULES) rule.create(context, OPTIONS).file?.(source);
  return matches.filter((match) => !isHarmless(match)).sort((a, b) => a.at - b.at);
}

/** Reads a range of the file's characters; null for a binary file. PowerShell writes UTF-16. */
function readerOf(data: Buffer): ((start: number, end: number) => string) | null {
  if (data[0] === 0xff && data[1] === 0xfe) {
    return (start, end) => data.toString("utf16le", 2 * start, 2 * end);
  }
  if (data.subarray(0, BINARY_PROBE).includes(0)) return null;
  return (start, end) => data.toString("latin1", start, end);
}

/** Yields what each piece of the file holds, so that a server can do other work between pieces. */
export function* scanFile(path: string, data: Buffer): Generator<Sighting[]> {
  const read = readerOf(data);
  let line = 1;
  for (let start = 0; read; start += PIECE) {
    const lead = Math.min(start, MARGIN);
    const text = read(start - lead, start + PIECE + MARGIN);
    if (text.length <= lead) return;
    let newline = text.indexOf("\n", lead);
    const lineAt = (at: number): number => {
      for (; newline !== -1 && newline < at; newline = text.indexOf("\n", newline + 1)) line++;
      return line;
    };
    yield matchesIn(path, text)
      .filter(({ at }) => at >= lead && at < lead + PIECE)
      .map(({ at, kind, value }) => ({ line: lineAt(at), kind, digest: sha256(value) }));
    lineAt(lead + PIECE);
  }
}

/** The fingerprint names a value in a file, so it outlasts a rebase and edits to other lines. */
export function findingOf(commit: string, path: string, sighting: Sighting): SecretFinding {
  const { line, kind, digest } = sighting;
  const fingerprint = `secret-${sha256(`${digest} ${path}`).slice(0, 16)}`;
  return { commit, path, line, kind, fingerprint };
}
