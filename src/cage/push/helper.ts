/**
 * A git remote helper (gitremote-helpers(7)) that judges each push, then has git itself send the
 * very objects that were judged. Transports and credentials therefore work as they always do.
 */
import { createInterface } from "node:readline";
import { GatehouseError } from "../../wire/errors.ts";
import { fetchObjects } from "../git/remotes.ts";
import { type Git, gitLines, linesOf, tryGit } from "../git/run.ts";
import type { Inspector } from "./inspector.ts";

const CAPABILITIES = ["push", "fetch", "option", "object-format"];

const when = (flag: string) => (value: string) => (value === "true" ? [flag] : []);

/** Each option that git may set, as flags for the real push or fetch. */
const OPTIONS: Record<string, (value: string) => string[]> = {
  atomic: when("--atomic"),
  cas: (value) => [`--force-with-lease=${value}`],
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

function list(git: Git, url: string, isForPush: boolean): string[] {
  const lines = gitLines(git, ["ls-remote", ...(isForPush ? ["--refs"] : []), "--", url], {
    online: true,
  });
  const format = lines[0]?.indexOf("\t") === 64 ? "sha256" : lines[0] ? "sha1" : undefined;
  const [own] = format ? [format] : gitLines(git, ["rev-parse", "--show-object-format"]);
  return [`:object-format ${own}`, ...lines.map((line) => line.replace("\t", " "))];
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

function push({ git, allows }: Inspector, url: string, flags: string[], specs: string[]): string[] {
  const updates = specs.map((spec) => {
    const [, force = "", source = "", ref = ""] = /^(\+?)(.*):([^:]+)$/.exec(spec) ?? [];
    const [id = ""] = source
      ? gitLines(git, ["rev-parse", "--verify", "--end-of-options", source])
      : [];
    // A lease must still hold when the real push happens, and a plus sign would waive it.
    const isLeased = flags.some((flag) => flag.startsWith(`--force-with-lease=${ref}:`));
    return { ref, id, force: isLeased ? "" : force };
  });
  if (
    !allows(
      url,
      updates.filter(({ id }) => id),
    )
  ) {
    return updates.map(({ ref }) => `error ${ref} refused by the gatehouse cage`);
  }
  // The outer git has run the hook and chosen tags, submodules and options; none is added twice.
  const settled = ["--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--porcelain"];
  const refspecs = updates.map(({ force, id, ref }) => `${force}${id}:${ref}`);
  const args = ["-c", "push.pushOption=", "push", ...settled, ...flags, "--", url, ...refspecs];
  const { stdout } = tryGit(git, args, { online: true, isLoud: true });
  const answers = new Map(linesOf(stdout).flatMap(statusOf));
  return updates.map(({ ref }) => answers.get(ref) ?? `error ${ref} the remote did not answer`);
}

/** A `pushurl` can only be rewritten together with a fetch from the same address. */
function fetch(git: Git, url: string, flags: string[], wanted: string[]): string[] {
  fetchObjects(
    git,
    url,
    wanted.map((line) => line.slice(0, line.indexOf(" "))),
    flags,
  );
  return [];
}

export async function serveHelper(inspector: Inspector, url: string): Promise<void> {
  const flags: string[] = [];
  const batch = { push: [] as string[], fetch: [] as string[] };
  const reply = (lines: string[]): Promise<number> =>
    Bun.stdout.write(lines.map((line) => `${line}\n`).join(""));

  for await (const line of createInterface({ input: process.stdin })) {
    const [, command, rest = ""] = /^(\S*) ?(.*)$/s.exec(line) ?? [];
    if (command === "capabilities") await reply([...CAPABILITIES, ""]);
    else if (command === "list")
      await reply([...list(inspector.git, url, rest === "for-push"), ""]);
    else if (command === "push" || command === "fetch") batch[command].push(rest);
    else if (command === "option") {
      const [, name = "", value = ""] = /^(\S+) ?(.*)$/s.exec(rest) ?? [];
      const toFlags = Object.hasOwn(OPTIONS, name) ? OPTIONS[name] : undefined;
      flags.push(...(toFlags?.(unquote(value)) ?? []));
      await reply([toFlags ? "ok" : "unsupported"]);
    } else if (command) {
      throw new GatehouseError(
        "CAGE_PUSH_INVALID",
        `The push guard does not know git's "${command}".`,
      );
    } else if (batch.push.length > 0)
      await reply([...push(inspector, url, flags, batch.push.splice(0)), ""]);
    else if (batch.fetch.length > 0)
      await reply([...fetch(inspector.git, url, flags, batch.fetch.splice(0)), ""]);
    else return;
  }
}
