/** Searches. One that only comes across a secret file reveals it if it would print a line with a secret. */
import type { Invocation, Program, Programs } from "../invocation.ts";
import { nameOf, opaque, type Secret, type Stream, stream, TERMINAL, UNKNOWN } from "../model.ts";
import { type Options, parseOptions } from "../options.ts";
import { revealingLines } from "../variables.ts";

/** `grep -l` reads no more files than this to tell which names it would print. */
const MAX_FILES_READ = 2000;

/** A pattern such as `^[A-Z_]*=`, which can match a setting's name and never its value. */
const NAME_PATTERN = /^(\^(\[(\^=|\^#=|[\w-]+)\]|\\[w+]|[\w*+])+|\w+)(=|\(\?==\))?$/;

const SHARED =
  "-e -f -m -A -B -C --regexp --file --max-count --after-context --before-context --context";
export const GREP_OPTIONS = `${SHARED} -d -D --include --exclude --exclude-dir --exclude-from --max-depth`;
const RG_OPTIONS = `${SHARED} -g -t -T -j -M -r -E -d --glob --iglob --type --type-not --max-depth --replace
  --max-columns --color --sort --ignore-file --ignore`;

export interface Search {
  options: Options;
  syntax: "basic" | "extended";
  /** The files below a directory that it would open, out of those given. */
  opens(directory: string, files: string[]): string[];
  isRecursive: boolean;
  /** Whether it would open a file that is named outright. */
  opensNamed?(file: string): boolean;
}

/** In a basic expression, `\|` and its like are the operators, and the bare characters are text. */
function asExtended(pattern: string): string {
  return pattern.replace(/\\.|[|(){}+?]/gs, (token) =>
    token.length === 1 ? `\\${token}` : /[|(){}+?]/.test(token) ? token.slice(1) : token,
  );
}

/** Whether a line would be printed. A pattern that cannot be tried is taken to match. */
function lineTest(
  run: Invocation,
  patterns: string[],
  { options, syntax }: Search,
): (line: string) => boolean {
  const { has } = options;
  if (patterns.length === 0 || patterns.some((one) => one.includes(UNKNOWN))) return () => true;
  const sources = patterns.map((pattern) => {
    if (has("-F --fixed-strings") || run.program === "fgrep")
      return pattern.replace(/[^\w\s]/g, "\\$&");
    const isBasic = syntax === "basic" && !has("-E -P --extended-regexp --perl-regexp");
    return (isBasic ? asExtended(pattern) : pattern).replace(/\\[<>]/g, "\\b");
  });
  const edge = has("-w --word-regexp") ? "\\b" : "";
  const isSmart =
    (has("-S --smart-case") || run.program === "ag") && !/[A-Z]/.test(patterns.join(""));
  let matches: ((line: string) => boolean) | undefined;
  return (line) => {
    matches ??= run.machine.compile(
      `${edge}(?:${sources.join("|")})${edge}`,
      has("-i --ignore-case") || isSmart,
    );
    return !matches || matches(line) !== has("-v --invert-match");
  };
}

function filesBelow(run: Invocation, directory: string): string[] {
  const entries = run.machine.below(run.path(directory));
  return entries.filter((entry) => !entry.isDirectory).map(({ path }) => path);
}

export function search(run: Invocation, how: Search): Stream | undefined {
  const { machine } = run;
  const { operands, values, has } = how.options;
  const isPatternGiven = has("-e -f --regexp --file");
  const patterns = isPatternGiven ? values("-e --regexp") : operands.slice(0, 1);
  const given = operands.slice(isPatternGiven ? 0 : 1);
  const places = given.length === 0 && how.isRecursive ? ["."] : given;
  const directories = how.isRecursive ? places.filter((place) => run.isDirectory(place)) : [];
  const files = places.filter(
    (place) => !run.isDirectory(place) && (how.opensNamed?.(place) ?? true),
  );
  const prints = lineTest(run, patterns, how);
  const opened = (keeps: (path: string) => boolean): string[] =>
    directories.flatMap((directory) => {
      const kept = filesBelow(run, directory).filter((path) =>
        keeps(run.path(`${directory}/${path}`)),
      );
      return kept[0] ? how.opens(directory, kept).map((path) => `${directory}/${path}`) : [];
    });

  if (has("-q -c --quiet --silent --count --files-without-match")) return undefined;
  if (has("-l --files-with-matches --name-only")) {
    return run.listing(() => {
      const candidates = [...files, ...opened(() => true)].slice(0, MAX_FILES_READ);
      const found = candidates.filter((file) =>
        machine.read(run.path(file))?.split("\n").some(prints),
      );
      // An earlier part of the command may yet make a match, so a named place stands for its files.
      return found[0] ? found : places.filter((place) => place !== ".");
    });
  }
  if (has("-o --only-matching") && patterns[0] && patterns.every((one) => NAME_PATTERN.test(one))) {
    return undefined;
  }

  const found = opened((path) => machine.isSecret(path, true)).map((file): Secret => {
    return { kind: "file", name: run.path(file), lines: revealingLines(run.path(file), machine) };
  });
  const read = places.length === 0 ? run.input.secrets : run.read(files);
  const hasContext = has("-A -B -C --after-context --before-context --context");
  const showsNames = (directories.length > 0 || files.length > 1) && !has("-h --no-filename");
  const secrets = [...read, ...found].flatMap((secret) => {
    // A later filter sees the file's name before each line, and may drop the line by it.
    const prefix = showsNames ? `${secret.name.replace(`${run.state.cwd}/`, "")}:` : "";
    const lines = secret.lines?.filter(prints).map((line) => prefix + line);
    return lines?.length === 0 ? [] : [hasContext ? secret : { ...secret, lines }];
  });
  if (places.length > 0) return opaque(secrets);
  const isKept = (line: string): boolean => line.includes(UNKNOWN) || prints(line);
  return stream(() => run.input.text().split("\n").filter(isKept).join("\n"), secrets);
}

const grep: Program = (run) => {
  const options = parseOptions(run.args, GREP_OPTIONS);
  const { values, has } = options;
  const fits = (option: string, name: string): boolean =>
    values(option).some((glob) => run.machine.fitsGlob(glob.replace(/^\.\/|\/$/g, ""), name));
  const opensNamed = (file: string): boolean =>
    !fits("--exclude", nameOf(file)) && (!has("--include") || fits("--include", nameOf(file)));
  const isEntered = (file: string): boolean =>
    !file
      .split("/")
      .slice(0, -1)
      .some((directory) => fits("--exclude-dir", directory));
  return search(run, {
    options,
    syntax: run.program === "egrep" ? "extended" : "basic",
    isRecursive: has("-r -R --recursive --dereference-recursive"),
    opensNamed,
    opens: (_, files) => files.filter((file) => opensNamed(file) && isEntered(file)),
  });
};

/** It skips hidden and ignored files, unless an option or a glob brings them in. */
const ripgrep: Program = (run) => {
  const options = parseOptions(run.args, RG_OPTIONS);
  const { values, has } = options;
  const globs = values("-g --glob --iglob");
  const unrestricted =
    run.args
      .filter((arg) => /^-[a-z]*u/.test(arg))
      .join("")
      .split("u").length - 1;
  const fits = (glob: string, file: string): boolean =>
    [`**/${glob}`, `**/${glob}/**`].some((whole) => run.machine.fitsGlob(whole, file));

  function opens(directory: string, files: string[]): string[] {
    const ignored = new Set(
      unrestricted > 0 || has("--no-ignore --no-ignore-vcs")
        ? []
        : run.machine.git(run.path(directory), [
            "ls-files",
            "-oi",
            "--exclude-standard",
            "--directory",
          ]),
    );
    const isSkipped = (path: string): boolean =>
      ignored.has(path) || (nameOf(path)[0] === "." && unrestricted < 2 && !has("--hidden -."));
    return files.filter((file) => {
      const parents = [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index + 1));
      const last = globs.findLast((glob) => fits(glob.replace(/^!|\/$/g, ""), file));
      if (last?.startsWith("!") || parents.some(isSkipped)) return false;
      if (last) return true;
      if (has("-t --type") && run.machine.isSecret(run.path(`${directory}/${file}`), true))
        return false;
      return !isSkipped(file) && globs.every((glob) => glob.startsWith("!"));
    });
  }

  if (has("--files")) {
    const below = (place: string): string[] =>
      opens(place, filesBelow(run, place)).map((file) => `${place}/${file}`);
    return run.listing(() => (options.operands[0] ? options.operands : ["."]).flatMap(below));
  }
  const isFilter = run.input !== TERMINAL && run.input.programs.length > 0;
  const namesPlace = options.operands.length > (has("-e -f --regexp --file") ? 0 : 1);
  return search(run, { options, syntax: "extended", isRecursive: namesPlace || !isFilter, opens });
};

export const SEARCHES: Programs = { "grep egrep fgrep ggrep zgrep": grep, "rg ag ack": ripgrep };
