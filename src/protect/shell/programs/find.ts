/** Programs that list files, whose output often becomes another program's operands. */
import type { Invocation, Program, Programs } from "../invocation.ts";
import { joined, type ListedPath, nameOf, type Stream, stream, UNKNOWN } from "../model.ts";
import { parseOptions } from "../options.ts";

type Test = (entry: ListedPath) => boolean;

/** What `-print`, `-delete` or `-exec` does, and the paths that have reached it. */
interface Action {
  words: string[];
  paths: string[];
}

const ALWAYS_TRUE = /^-(depth|xdev|mount|follow|noleaf|true|ls|readable|writable)$/;
const NO_VALUE = /^-(empty|false|executable|nouser|nogroup|quit)$/;

/** Reads find's expression. A test of age, size or the like is taken to match nothing. */
class Expression {
  readonly actions: Action[] = [];
  readonly pruned = new Set<string>();
  readonly depths = { "-mindepth": 0, "-maxdepth": Number.POSITIVE_INFINITY };
  readonly test: Test;
  readonly #run: Invocation;
  /** In reverse, so that the next word is the last. */
  readonly #left: string[];

  constructor(run: Invocation, words: string[]) {
    this.#run = run;
    this.#left = words.toReversed();
    const test = this.#either();
    const print = this.actions.length === 0 ? this.#action(["-print"]) : () => true;
    this.test = (entry) => test(entry) && print(entry);
  }

  #take(pattern: RegExp): boolean {
    return pattern.test(this.#left.at(-1) ?? "") && this.#left.pop() !== undefined;
  }

  #either(): Test {
    const groups: Test[][] = [[]];
    while (this.#left.length > 0 && !this.#take(/^\)$/)) {
      if (this.#take(/^-or?$/)) groups.push([]);
      else if (!this.#take(/^-a(nd)?$/)) groups.at(-1)?.push(this.#single());
    }
    return (entry) => groups.some((tests) => tests.every((test) => test(entry)));
  }

  #action(words: string[]): Test {
    const action: Action = { words, paths: [] };
    this.actions.push(action);
    return ({ path }) => action.paths.push(path) > 0;
  }

  #single(): Test {
    const { analysis, machine } = this.#run;
    const word = this.#left.pop() ?? "";
    if (word === "(") return analysis.nested(() => this.#either());
    if (word === "!" || word === "-not") {
      const test = analysis.nested(() => this.#single());
      return (entry) => !test(entry);
    }
    if (/^-(exec|ok)(dir)?$/.test(word)) {
      const words = ["-exec"];
      while (this.#left.length > 0 && !this.#take(/^[;+]$/)) words.push(this.#left.pop() ?? "");
      return this.#action(words);
    }
    if (/^-(print0?|delete)$/.test(word)) return this.#action([word]);
    if (word === "-prune") return ({ path }) => Boolean(this.pruned.add(path));
    if (ALWAYS_TRUE.test(word) || NO_VALUE.test(word)) return () => ALWAYS_TRUE.test(word);

    const value = this.#left.pop() ?? "";
    if (word === "-mindepth" || word === "-maxdepth") this.depths[word] = Number(value);
    if (word.endsWith("depth") || word === "-printf") return () => true;
    if (word === "-type") return ({ isDirectory }) => value.includes(isDirectory ? "d" : "f");
    if (!/^-i?(name|path|wholename)$/.test(word)) return () => false;
    // Here a star matches slashes too, so they are turned into an ordinary character.
    const spell = (text: string): string =>
      (word[1] === "i" ? text.toLowerCase() : text).replaceAll("/", "\n");
    const isName = /^-i?name$/.test(word);
    return ({ path }) => machine.fitsGlob(spell(value), spell(isName ? nameOf(path) : path));
  }
}

function visitTree(run: Invocation, top: string, { test, depths, pruned }: Expression): void {
  const base = top.replace(/(?<=.)\/$/, "");
  if (depths["-mindepth"] === 0) test({ path: base, isDirectory: run.isDirectory(top) });
  for (const entry of run.machine.below(run.path(top))) {
    run.machine.spend(0);
    const [path, depth] = [`${base}/${entry.path}`, entry.path.split("/").length];
    if (pruned.has(path.slice(0, path.lastIndexOf("/")))) pruned.add(path);
    else if (depth >= depths["-mindepth"] && depth <= depths["-maxdepth"]) test({ ...entry, path });
  }
}

function runForEach(run: Invocation, words: string[], paths: string[]): Stream {
  const filled = (path: string): string[] => words.map((word) => word.replaceAll("{}", () => path));
  const sample = paths[0] ? run.analysis.sample(paths, run.state.cwd) : [UNKNOWN];
  return joined(sample.map((path) => run.start(filled(path), { input: stream("") })));
}

const find: Program = (run) => {
  const args = run.args.filter((arg, at) => at > 0 || !/^-[HLPE]$/.test(arg));
  const end = args.findIndex((arg) => /^[-(!]/.test(arg));
  const tops = end === -1 ? args : args.slice(0, end);
  const expression = new Expression(run, args.slice(tops.length));
  let hasVisited = false;
  const pathsOf = (action: Action): string[] => {
    for (const top of hasVisited ? [] : tops[0] ? tops : ["."]) visitTree(run, top, expression);
    hasVisited = true;
    return action.paths;
  };
  const outputs = expression.actions.map((action) => {
    const [verb, ...words] = action.words;
    if (verb === "-exec") return runForEach(run, words, pathsOf(action));
    if (verb !== "-delete") return run.listing(() => pathsOf(action));
    // It removes a directory only once that is empty.
    const deleted = pathsOf(action).filter((path) => !run.isDirectory(path));
    run.write(run.analysis.sample(deleted, run.state.cwd), "remove");
    return stream("");
  });
  return joined(outputs);
};

const fd: Program = (run) => {
  const end = run.args.findIndex((arg) => /^(-[xX]|--exec(-batch)?)$/.test(arg));
  const own = end === -1 ? run.args : run.args.slice(0, end);
  const { operands, values, has } = parseOptions(own, "-e -t -E -d --extension --type --exclude");
  const [pattern = "", top = "."] = operands;
  const paths = (): string[] => {
    const matches = has("-g --glob")
      ? (name: string) => run.machine.fitsGlob(pattern, name)
      : run.machine.compile(pattern, true);
    const endings = values("-e --extension");
    return run.machine
      .below(run.path(top))
      .filter(
        ({ path, isDirectory }) =>
          !isDirectory && (has("-H -u --hidden") || !/(^|\/)\./.test(path)),
      )
      .filter(
        ({ path }) =>
          matches?.(nameOf(path)) &&
          (!endings[0] || endings.some((one) => path.endsWith(`.${one}`))),
      )
      .map(({ path }) => `${top}/${path}`);
  };
  if (end === -1) return run.listing(paths);
  const words = run.args.slice(end + 1);
  return runForEach(
    run,
    words.some((word) => word.includes("{")) ? words : [...words, "{}"],
    paths(),
  );
};

const ls: Program = (run) => {
  const { operands, has } = parseOptions(run.args);
  const namesIn = (place: string): string[] => {
    if (has("-d") || !run.isDirectory(place)) return [place];
    return run.machine.names(run.path(place)).filter((name) => name[0] !== "." || has("-a -A"));
  };
  return has("-l")
    ? undefined
    : run.listing(() => (operands[0] ? operands : ["."]).flatMap(namesIn));
};

export const FINDERS: Programs = { find, "fd fdfind": fd, ls };
