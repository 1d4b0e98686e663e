/**
 * A git remote helper (gitremote-helpers(7)) that judges each push, then has git itself send the
 * very objects that were judged. Transports and credentials therefore work as they always do.
 */
import { createInterface } from "node:readline";
import { GatehouseError } from "../../base/errors.ts";
import { advertisedRefs, fetchObjects, type Refs } from "../git/remotes.ts";
import { gitLines, linesOf, tryGit } from "../git/run.ts";
import { objectFormat } from "../git/scope.ts";
import type { PushChecker } from "./checker.ts";

const CAPABILITIES = ["push", "fetch", "option", "object-format"];

/** This marker is never passed to git. It turns a fetch's `--depth` into `--deepen`. */
const RELATIVE = "relative";

const when = (flag: string) => (value: string) => (value === "true" ? [flag] : []);

/** Each option that git may set, as flags for the real push or fetch. */
const OPTIONS: Record<string, (value: string) => string[]> = {
  atomic: when("--atomic"),
  cas: (value) => [`--force-with-lease=${value}`],
  "deepen-not": (value) => [`--shallow-exclude=${value}`],
  "deepen-relative": when(RELATIVE),
  "deepen-since": (value) => [`--shallow-since=${value}`],
  depth: (value) => [`--depth=${value}`],
  "dry-run": when("--dry-run"),
  followtags: () => [],
  // The outer git has already checked it, with reflogs that only it knows how to find.
  "force-if-includes": () => [],
  "object-format": () => [],
  progress: when("--progress"),
  "push-option": (value) => [`--push-option=${value}`],
  pushcert: (value) => [`--signed=${value}`],
  "update-shallow": when("--update-shallow"),
  verbosity: () => [],
};

const ESCAPES: Record<string, string> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

function firstWord(line: string): [word: string, rest: string] {
  const [word = "", ...rest] = line.split(" ");
  return [word, rest.join(" ")];
}

/** Undoes git's C-style quoting. */
export function unquote(text: string): string {
  if (!text.startsWith('"')) return text;
  const bytes = Buffer.from(text.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
  return Buffer.from(bytes, "latin1").toString();
}

/** What git has said so far, and what the remote has. */
interface Conversation extends PushChecker {
  url: string;
  flags: string[];
  refs?: Refs;
}

function list(conversation: Conversation, [purpose]: string[]): string[] {
  const { git, url } = conversation;
  conversation.refs = advertisedRefs(git, url);
  const refs = [...conversation.refs].filter(
    ([name]) => purpose !== "for-push" || /^refs\/[^^]+$/.test(name),
  );
  const [first] = refs;
  const format = first ? (first[1].length === 64 ? "sha256" : "sha1") : objectFormat(git);
  return [`:object-format ${format}`, ...refs.map(([name, id]) => `${id} ${name}`), ""];
}

function option({ flags }: Conversation, [line = ""]: string[]): string[] {
  const [name, value] = firstWord(line);
  const toFlags = Object.hasOwn(OPTIONS, name) ? OPTIONS[name] : undefined;
  flags.push(...(toFlags?.(unquote(value)) ?? []));
  return [toFlags ? "ok" : "unsupported"];
}

/** One line of `git push --porcelain`, as the helper's answer about that ref. */
function statusOf(line: string): [ref: string, answer: string][] {
  const [, flag, ref, summary = ""] = /^(.)\t[^\t]*:([^\t:]+)\t(.*)$/.exec(line) ?? [];
  if (!ref) return [];
  const reason = (/\((.*)\)$/.exec(summary)?.[1] ?? summary).replace(
    "non-fast-forward",
    "non-fast forward",
  );
  const note = { "=": " up to date", "+": " forced update" }[flag ?? ""] ?? "";
  return [[ref, flag === "!" ? `error ${ref} ${reason}` : `ok ${ref}${note}`]];
}

function push({ git, allows, url, flags, refs }: Conversation, specs: string[]): string[] {
  const updates = specs.map((spec) => {
    const [, force = "", source = "", ref = ""] = /^(\+?)(.*):([^:]+)$/.exec(spec) ?? [];
    const [id = ""] = source
      ? gitLines(git, ["rev-parse", "--verify", "--end-of-options", source])
      : [];
    // A lease must still hold when the real push happens, and a plus sign would waive it.
    const isLeased = flags.some((flag) => flag.startsWith(`--force-with-lease=${ref}:`));
    return { ref, id, force: isLeased ? "" : force, isForced: isLeased || force !== "" };
  });
  if (!allows(url, updates, refs)) {
    return [...updates.map(({ ref }) => `error ${ref} refused by the gatehouse cage`), ""];
  }
  // The outer git has run the hook and chosen tags, submodules and options; none is added twice.
  const settled = ["--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--porcelain"];
  const refspecs = updates.map(({ force, id, ref }) => `${force}${id}:${ref}`);
  const args = ["-c", "push.pushOption=", "push", ...settled, ...flags, "--", url, ...refspecs];
  const { stdout } = tryGit(git, args, { online: true, isLoud: true });
  const answers = new Map(linesOf(stdout).flatMap(statusOf));
  const unanswered = (ref: string): string => `error ${ref} the remote did not answer`;
  return [...updates.map(({ ref }) => answers.get(ref) ?? unanswered(ref)), ""];
}

/** Only `insteadOf` can lead a `pushurl` to this helper, and it leads fetches from that address here too. */
function fetch({ git, url, flags }: Conversation, wanted: string[]): string[] {
  const ids = wanted.map((line) => firstWord(line)[0]);
  const depth = flags.includes(RELATIVE) ? "--deepen=" : "--depth=";
  const given = flags.filter((flag) => flag !== RELATIVE);
  fetchObjects(
    git,
    url,
    ids,
    given.map((flag) => flag.replace(/^--depth=/, depth)),
  );
  return [""];
}

const COMMANDS = new Map<string, (conversation: Conversation, lines: string[]) => string[]>([
  ["capabilities", () => [...CAPABILITIES, ""]],
  ["list", list],
  ["option", option],
  ["push", push],
  ["fetch", fetch],
]);

export async function serveHelper(checker: PushChecker, url: string): Promise<void> {
  const conversation: Conversation = { ...checker, url, flags: [] };
  let batch: { command: string; lines: string[] } | null = null;

  async function answer(command: string, lines: string[]): Promise<void> {
    const respond = COMMANDS.get(command);
    if (!respond)
      throw new GatehouseError("CAGE_PUSH_INVALID", `The push guard does not know "${command}".`);
    await Bun.stdout.write(`${respond(conversation, lines).join("\n")}\n`);
  }

  // Pushes and fetches come in batches that end with an empty line. One more ends the conversation.
  for await (const line of createInterface({ input: process.stdin })) {
    const [command, rest] = firstWord(line);
    if (command === "push" || command === "fetch") {
      batch ??= { command, lines: [] };
      batch.lines.push(rest);
    } else if (command) {
      await answer(command, [rest]);
    } else if (batch) {
      await answer(batch.command, batch.lines);
      batch = null;
    } else return;
  }
}
