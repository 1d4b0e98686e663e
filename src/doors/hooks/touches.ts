/** What a tool call would read, change and run, by what its input says. */
import { shellWord } from "../../base/text.ts";
import { patchedFiles } from "../../protect/patches.ts";
import { type Effect, type Machine, pathFrom } from "../../protect/shell/model.ts";
import { classOfTool } from "../../protect/tools.ts";
import { isObject } from "../../wire/json.ts";
import { DIRECTORY_FIELDS, type HookEvent } from "./hosts.ts";

/** These show names, and no contents. */
const LISTS =
  /^(glob|ls|list)$|(^|_)(list_(dir|directory|files)|directory_tree|file_info|search_files)(_|$)/i;
/** The path of a review's comment or of an issue says what it is about, and is not opened. */
const REMARKS = /(^|_)(comment|review|issue|thread|discussion)s?(_|$)/i;
const SEARCHES = /^(grep|rg|grep_search|search_file_content)$/i;
/** Hosts add tools all the time, and MCP servers bring their own, so a verb is what is looked for. */
const WRITES =
  /write|edit|replace|patch|create|update|append|insert|delete|remove|move|rename|save|push/i;
const REMOVES = /delete|remove/i;
/** For the same reason, a member holds a path if its name ends as one does. */
const PATH_FIELD =
  /(^|[_-])((file)?paths?|files?|file_?names?)$|^(source|destination|attachments)$/i;
const PATTERN_FIELDS = ["glob", "include", "include_pattern"];
const COMMAND_FIELD = /^(command|cmd)$/;

const namesPath = (name: string): boolean =>
  PATH_FIELD.test(name.replace(/(?<=[a-z])[A-Z]/g, "_$&"));

function textsIn(value: unknown): string[] {
  return [value].flat().flatMap((item) => {
    const text = isObject(item) ? (item.file_path ?? item.filePath ?? item.path) : item;
    return typeof text === "string" && text !== "" ? [text] : [];
  });
}

/** A command given as its words, as the line that a shell would split into them. */
function lineOf(command: unknown): string {
  return typeof command === "string" ? command : textsIn(command).map(shellWord).join(" ");
}

/** The hosts' own search tools run ripgrep, so they are judged as that command would be. */
function searchLine(input: HookEvent["input"], globs: string[]): string {
  if (/^(files_with_matches|count)$/.test(String(input.output_mode))) return "";
  return lineOf([
    ...["rg", "--hidden", "--ignore-case"],
    ...textsIn(input.pattern).map((pattern) => `--regexp=${pattern}`),
    ...textsIn(input.type).map((type) => `--type=${type}`),
    ...globs.map((glob) => `--glob=${glob}`),
    ...["--", ...textsIn(input.path)],
  ]);
}

/** @throws if the call holds a command that cannot be judged. */
export async function effectsOf(
  { tool, input, cwd: start }: HookEvent,
  machine: Machine,
): Promise<Effect[]> {
  // Only the tool's own name counts, and not that of its MCP server.
  const verb = tool.split(/__|:/).at(-1) ?? "";
  if (LISTS.test(verb)) return [];
  const resolved = (base: string, path: string): string =>
    pathFrom(base, path.replace(/^~(?=\/|$)/, () => machine.home).replace(/^file:\/\//, ""));
  const [directory = "."] = DIRECTORY_FIELDS.flatMap((name) => textsIn(input[name]));
  const base = pathFrom(process.cwd(), start);
  const cwd = resolved(base, directory);

  const reads = (path: string): Effect[] =>
    machine.isSecret(path) ? [{ kind: "reveal", secret: { kind: "file", name: path } }] : [];

  async function runs(line: string): Promise<Effect[]> {
    const { analyse } = await import("../../protect/shell/script.ts");
    const { effects, isValid } = analyse(line, cwd, machine);
    // Another tool's `command` may be a word of its own, or another language.
    if (isValid || classOfTool(tool) !== "shell") return effects;
    throw new Error("The command is not valid Bash. Check its quotes and brackets");
  }

  function uses(field: string, path: string): Effect[] {
    if (REMARKS.test(verb) && field === "path") return [];
    if (REMOVES.test(verb) || (field === "source" && /move|rename/i.test(verb)))
      return [{ kind: "remove", path }];
    const isWrite = WRITES.test(verb) || (field === "destination" && /copy/i.test(verb));
    return isWrite ? [{ kind: "write", path }] : reads(path);
  }

  const effects: Effect[][] = [];
  for (const [field, value] of Object.entries(input)) {
    if (namesPath(field)) {
      effects.push(textsIn(value).flatMap((path) => uses(field, resolved(base, path))));
    } else if (/^(apply_?)?patch$/i.test(tool)) {
      const paths = textsIn(value).flatMap(patchedFiles);
      effects.push(paths.map((path) => ({ kind: "write", path: resolved(cwd, path) })));
    } else if (COMMAND_FIELD.test(field)) effects.push(await runs(lineOf(value)));
  }

  const globs = PATTERN_FIELDS.flatMap((field) => textsIn(input[field]));
  // A glob such as `.env*` asks for secrets by name, whether or not there are any.
  const asked = globs
    .filter((glob) => glob[0] !== "!")
    .map((glob) => glob.replace(/(?<!\*)\*+$/, ""));
  effects.push(asked.flatMap((path) => reads(resolved(cwd, path))));
  if (SEARCHES.test(tool)) effects.push(await runs(searchLine(input, globs)));
  else if (globs.length > 0) effects.push(await runs(searchLine({ pattern: "." }, globs)));
  return effects.flat();
}
