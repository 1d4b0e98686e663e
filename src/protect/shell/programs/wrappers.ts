/** Programs that start other programs: `sudo`, `env`, `xargs`, `sh -c`, `npx` and their like. */
import type { Invocation, Program, Programs } from "../invocation.ts";
import { joined, opaque, type State, stream, subshell, TERMINAL, UNKNOWN } from "../model.ts";
import { parseOptions } from "../options.ts";
import { loadVariables, plainValue, secretsInEnvironment } from "../variables.ts";
import { loadSecrets, tracesAfter } from "./builtins.ts";

/** Starts what follows its options and `skipped` operands of its own. */
const wrapper =
  (valued = "", skipped = 0): Program =>
  (run) =>
    run.start(parseOptions(run.args, valued, true).operands.slice(skipped));

/** Sets the `NAME=value` words at the start, and gives the rest. */
function withoutAssignments(words: string[], state: State): string[] {
  const end = words.findIndex((word) => !/^\w+=/.test(word) && word !== UNKNOWN);
  for (const word of end === -1 ? words : words.slice(0, end)) {
    const [name = "", value = ""] = word.split(/=(.*)/s);
    state.variables[name] = plainValue(value);
  }
  return end === -1 ? [] : words.slice(end);
}

function stateIn(run: Invocation, [directory]: string[]): State {
  return { ...subshell(run.state), cwd: directory ? run.path(directory) : run.state.cwd };
}

const shell: Program = (run) => {
  const args = run.args.map((arg) => arg.replace(/^\+(?=[a-zA-Z])/, "-"));
  const { operands, has } = parseOptions(args, "-o -O --rcfile --init-file", true);
  const state = subshell(run.state);
  state.isTraced = tracesAfter(run.args.slice(0, run.args.length - operands.length));
  if (has("-n --version --help")) return undefined;
  if (has("-c")) {
    if (operands[0]?.startsWith(UNKNOWN)) run.note({ kind: "runs_input" });
    state.variables["@"] = { items: operands.slice(2), secrets: run.context.carried };
    return run.script(operands[0] ?? "", state);
  }
  const [file = "-"] = has("-s") ? [] : operands;
  const source = file === "-" || file === "/dev/stdin" ? run.input : run.context.pipes.get(file);
  if (source === TERMINAL) return run.note({ kind: "interactive", program: run.program });
  if (source) run.note({ kind: "runs_input" });
  const script = source ?? run.analysis.written.get(run.path(file));
  return script && run.script(script.text(), state, stream(""));
};

const xargs: Program = (run) => {
  const valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs";
  const { operands, values, has } = parseOptions(run.args, valued, true);
  const words = operands.length > 0 ? operands : ["echo"];
  const [marker = has("-i --replace") ? "{}" : undefined] = values("-I -J --replace");
  const carried = [...run.context.carried, ...run.readOrInput(values("-a --arg-file"))];
  const changes = { input: stream(""), carried, substituted: run.input.programs };
  const byLine = marker || has("-0 --null -d");
  const items = run.input
    .text()
    .split(byLine ? "\n" : /\s+/)
    .filter(Boolean);
  if (!marker) return run.start([...words, ...items], changes);
  const filled = (item: string): string[] =>
    words.map((word) => {
      const pieces = word.split(marker);
      run.analysis.step(pieces.length * item.length);
      return pieces.join(item);
    });
  return joined((items[0] ? items : [UNKNOWN]).map((item) => run.start(filled(item), changes)));
};

/** Starts a program with the variables of files such as `.env`. */
const withEnvFile: Program = (run) => {
  const args = run.args.filter((arg, at) => at > 0 || arg !== "run");
  const { operands, values } = parseOptions(args, "-e -f -c -v -p --file --env-file", true);
  const [state, files] = [subshell(run.state), values("-e -f --file --env-file")];
  if (files.length === 0) files.push(".env");
  const [verb, ...rest] = operands[0] === "run" ? operands.slice(1) : operands;
  if (verb === "list" || verb === "get" || values("-p")[0]) return opaque(run.read(files));
  if (verb === "set" || verb === "unset") return run.write(files);
  for (const file of files) loadVariables(run.path(file), state, run.machine);
  return verb === undefined ? undefined : run.start([verb, ...rest], { state });
};

export const WRAPPERS: Programs = {
  "sh bash dash zsh ksh mksh ash fish csh tcsh": shell,
  "xargs parallel": xargs,
  "dotenv dotenv-cli dotenvx env-cmd": withEnvFile,

  "nohup builtin setsid unbuffer busybox caffeinate chronic eatmydata fakeroot corepack pkexec":
    wrapper("--user"),
  "xvfb-run": wrapper("-n -s -e -f --server-args"),
  exec: wrapper("-a"),
  "nice ionice": wrapper("-n -c --adjustment"),
  stdbuf: wrapper("-i -o -e"),
  time: wrapper("-f -o --format --output"),
  "timeout gtimeout": wrapper("-k -s --kill-after --signal", 1),
  "taskset chrt gosu su-exec": wrapper("", 1),
  flock(run) {
    const [, ...words] = parseOptions(run.args, "-w -E --timeout", true).operands;
    return run.start(words[0] === "-c" ? ["sh", ...words] : words);
  },
  // Each sets up some tools or variables, and starts what follows `--`.
  "mise rtx aws-vault envchain": (run) => run.start(parseOptions(run.args).afterDashes ?? []),
  direnv(run) {
    const [verb = "", , ...words] = run.args;
    if (verb === "exec") return run.start(words);
    return /^(export|dump)$/.test(verb) ? opaque(run.read([".envrc"])) : undefined;
  },
  tmux(run) {
    const [verb = "new", ...rest] = parseOptions(run.args, "-L -S -f", true).operands;
    const { operands, has } = parseOptions(rest, "-t -s -n -c -e -x -y", true);
    if (has("-V") || run.args[0] === "-V" || !/^(new|send|split)/.test(verb)) return undefined;
    if (operands.length === 0 && !has("-d"))
      return run.note({ kind: "interactive", program: "tmux" });
    return run.script(
      operands.filter((key) => !/^(Enter|C-m)$/.test(key)).join(" "),
      subshell(run.state),
    );
  },
  "strace ltrace": wrapper("-e -o -p -s"),
  "npx bunx pnpx uvx"(run) {
    const { operands, values } = parseOptions(
      run.args,
      "-p -c --call --package --from --with --python",
      true,
    );
    const [line] = values("-c --call");
    return run.start(line === undefined ? operands : ["sh", "-c", line]);
  },
  command: (run) => (/^-[vV]/.test(run.args[0] ?? "") ? undefined : wrapper()(run)),
  watch(run) {
    const { operands } = parseOptions(run.args, "-n --interval", true);
    return run.script(operands.join(" "), subshell(run.state));
  },

  "sudo doas"(run) {
    const valued = "-u -g -h -p -C -D -R -T -U --user --group --chdir";
    const { operands, values, has } = parseOptions(run.args, valued, true);
    if (has("-e --edit")) return run.write(operands);
    const state = stateIn(run, values("-D --chdir"));
    const words = withoutAssignments(operands, state);
    return run.start(words.length === 0 && has("-i -s --login --shell") ? ["sh"] : words, {
      state,
    });
  },
  "su runuser script"(run) {
    const { values, afterDashes, has } = parseOptions(run.args, "-c --command -s");
    const [source] = values("-c --command");
    if (afterDashes || has("--help --version")) return run.start(afterDashes ?? []);
    return run.start(source === undefined ? ["sh"] : ["sh", "-c", source]);
  },
  "env cross-env"(run) {
    const valued = "-u -C -S --unset --chdir --split-string";
    const args = run.args[0] === "-" ? ["-i", ...run.args.slice(1)] : run.args;
    const { operands, values, has } = parseOptions(args, valued, true);
    const state = stateIn(run, values("-C --chdir"));
    if (has("-i --ignore-environment")) {
      Object.assign(state, { variables: Object.create(null), inheritsVariables: false });
    }
    for (const name of values("-u --unset")) state.variables[name] = plainValue("");
    loadSecrets(run, run.context.carried, state);
    const split = values("-S --split-string").flatMap((text) => text.split(/\s+/));
    const words = withoutAssignments([...split, ...operands], state);
    if (words.length > 0) return run.start(words, { state });
    return has("--version --help") ? undefined : opaque(secretsInEnvironment(state, run.machine));
  },
};
