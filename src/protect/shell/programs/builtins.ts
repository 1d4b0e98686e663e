/** What a shell does itself: it changes directory, sets variables, and prints. */
import type { Invocation, Programs } from "../invocation.ts";
import {
  joined,
  LONGEST_PATH,
  nameOf,
  opaque,
  type Secret,
  type Stream,
  stream,
  subshell,
  UNKNOWN,
} from "../model.ts";
import { parseOptions } from "../options.ts";
import { loadVariables, lookUp, plainValue, secretsInEnvironment } from "../variables.ts";

function changeDirectory(run: Invocation, word: string): Stream {
  const { state } = run;
  // A shell resolves `..` in the text, before any link.
  const segments: string[] = [];
  const path = word === "-" ? state.previousCwd : run.path(word);
  run.analysis.step(path.length);
  for (const segment of (word.startsWith(UNKNOWN) ? word : path).split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  const reached = path.length > LONGEST_PATH ? UNKNOWN : segments.join("/");
  [state.previousCwd, state.cwd] = [state.cwd, `/${reached}`];
  return stream("");
}

/** Text from a secret file becomes variables, as in `export $(cat .env)`. */
export function loadSecrets(run: Invocation, secrets: Secret[], state = run.state): void {
  for (const { kind, name } of secrets)
    if (kind === "file") loadVariables(name, state, run.machine);
}

function printVariables(run: Invocation, names: string[]): Stream {
  const { state, machine } = run;
  if (names.length === 0) return opaque(secretsInEnvironment(state, machine));
  const values = names.map((name) => lookUp(name, state, machine) ?? plainValue(UNKNOWN));
  return joined(values.map(({ items, secrets }) => stream(`${items.join(" ")}\n`, secrets)));
}

/** Whether a shell traces its commands after these options, given to `set` or to the shell itself. */
export function tracesAfter(options: string[], before = false): boolean {
  const short = options.map((word, at) => (options[at + 1] === "xtrace" ? `${word}x` : word));
  const last = short.findLast((word) => /^[-+][a-zA-Z]+$/.test(word) && word.includes("x"));
  return last ? last[0] === "-" : before;
}

const unescaped = (text: string): string => text.replace(/\\[n0]/g, "\n");

export const BUILTINS: Programs = {
  cd: (run) => changeDirectory(run, parseOptions(run.args).operands[0] ?? run.machine.home),
  pushd(run) {
    const { state } = run;
    const [target = state.pushedDirectories[0] ?? "."] = parseOptions(run.args).operands;
    state.pushedDirectories = [state.cwd, ...state.pushedDirectories.slice(0, 63)];
    return changeDirectory(run, target);
  },
  popd(run) {
    const [top = ".", ...rest] = run.state.pushedDirectories;
    run.state.pushedDirectories = rest;
    return changeDirectory(run, top);
  },
  pwd: (run) => stream(`${run.state.cwd}\n`),

  echo({ args, context }) {
    const hasOptions = /^-[neE]+$/.test(args[0] ?? "");
    const text = args.slice(hasOptions ? 1 : 0).join(" ");
    return stream(`${hasOptions ? unescaped(text) : text}\n`, context.carried);
  },
  printf({ args: [format = "", ...values], context, state }) {
    const each = /^%s(\\[n0])?$/.test(format);
    if (format === "-v")
      state.variables[values[0] ?? ""] = { items: [UNKNOWN], secrets: context.carried };
    const left = values.toReversed();
    const text = each
      ? values.join("\n")
      : unescaped(format).replace(/%./g, () => left.pop() ?? "");
    return stream(text, format === "-v" ? [] : context.carried);
  },
  printenv: (run) => printVariables(run, parseOptions(run.args).operands),
  set(run) {
    run.state.isTraced = tracesAfter(run.args, run.state.isTraced);
    return run.args.length === 0 ? printVariables(run, []) : undefined;
  },

  // By now the walker has made the assignments among the arguments, and left their names.
  "export declare typeset local readonly"(run) {
    const { operands, has } = parseOptions(run.args);
    loadSecrets(run, run.context.carried);
    for (const [name = "", value] of operands.map((operand) => operand.split(/=(.*)/s))) {
      if (value !== undefined) run.state.variables[name] = plainValue(value);
    }
    const lists = operands.length === 0 && !has("-f -F") && run.context.substituted.length === 0;
    return lists || has("-p") ? printVariables(run, operands) : stream("");
  },
  unset({ args, state }) {
    for (const name of args) state.variables[name] = plainValue("");
    return stream("");
  },
  read({ args, state, input }) {
    const names = parseOptions(args, "-d -n -N -p -t -u").operands;
    const [line = ""] = input.text().split("\n", 1);
    // With several names, as in `IFS== read name value`, the first takes a setting's name.
    for (const [at, name] of (names.length > 0 ? names : ["REPLY"]).entries()) {
      const secrets = at === 0 && names.length > 1 ? [] : input.secrets;
      state.variables[name] = { items: [names.length > 1 ? UNKNOWN : line], secrets };
    }
    return stream("");
  },
  "mapfile readarray"({ args, state, input }) {
    const [name = "MAPFILE"] = parseOptions(args, "-d -n -O -s -u").operands;
    state.variables[name] = { items: input.text().trimEnd().split("\n"), secrets: input.secrets };
    return stream("");
  },
  // With `e` among its BSD-style options, it prints each process's variables.
  ps: (run) =>
    /^[auxw]*e[auxwe]*$/.test((run.args[0] ?? "").slice(0, 10))
      ? printVariables(run, [])
      : undefined,

  "source ."(run) {
    const [file = ""] = run.args;
    const piped = file === "/dev/stdin" ? run.input : run.context.pipes.get(file);
    loadSecrets(run, run.read([file]));
    if (run.state.isTraced) run.analysis.reveal(run.read([file]));
    if (piped) run.note({ kind: "runs_input" });
    return piped && run.script(piped.text(), run.state);
  },
  eval(run) {
    loadSecrets(run, run.context.carried);
    if (run.args[0]?.startsWith(UNKNOWN)) run.note({ kind: "runs_input" });
    return run.script(run.args.join(" "), run.state);
  },
  trap: (run) => run.script(parseOptions(run.args).operands[0] ?? "", subshell(run.state)),

  mktemp: () => stream(`/tmp/tmp.${UNKNOWN}\n`),
  basename: ({ args }) => stream(args.length === 1 ? nameOf(args[0] ?? "") : UNKNOWN),
  dirname: ({ args: [path = ""] }) =>
    stream(path.slice(0, Math.max(0, path.lastIndexOf("/"))) || "."),
  "realpath readlink": (run) => stream(run.path(run.args.at(-1) ?? "")),
};
