/** Git and its subcommands. One that is not listed shows no secret and changes no named file. */
import { isEnvFile } from "../../secrets.ts";
import type { Invocation, Program, Programs } from "../invocation.ts";
import { nameOf, opaque, pathFrom, stream, subshell, UNKNOWN } from "../model.ts";
import { parseOptions } from "../options.ts";
import { isSecretVariable, settingsIn } from "../variables.ts";
import { applyPatches, move } from "./files.ts";
import { push } from "./git-push.ts";
import {
  changeConfig,
  config,
  HOOKED,
  howHooksAreSkipped,
  showConfig,
  topOf,
} from "./git-settings.ts";
import { GREP_OPTIONS, search } from "./search.ts";

export const GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env";

/** Commands that print a file's text, from the work tree or from history. */
const show: Program = (run) => {
  const { operands, has } = parseOptions(run.args, "-n -S -G -L -U --grep --author --format");
  if (has("--stat --numstat --name-only --name-status --quiet --no-patch -s -e -t"))
    return undefined;
  const paths = operands.filter((operand) => !/^:[!^(]/.test(operand));
  return opaque(run.read(paths.map((operand) => operand.slice(operand.lastIndexOf(":") + 1))));
};

/** Taking a file from the index or from HEAD only undoes a change, so that is let through. */
function takeFrom(run: Invocation, revision: string | undefined, paths: string[]): undefined {
  return revision === undefined || /^(HEAD|@)$/.test(revision) ? undefined : run.write(paths);
}

const checkout: Program = (run) => {
  const creating = "-b -B -c -C --create --force-create --orphan";
  const { operands, afterDashes, values } = parseOptions(run.args, creating);
  const [first] = operands;
  if (afterDashes)
    return takeFrom(run, operands.length > afterDashes.length ? first : undefined, afterDashes);
  const isPath = first !== undefined && run.exists(first);
  if (!values(creating)[0] && operands.length > 1) {
    return takeFrom(run, isPath ? undefined : first, operands.slice(1));
  }
  const named = first === "-" ? UNKNOWN : first;
  run.analysis.switchedTo =
    values(creating)[0] ?? (isPath ? undefined : named) ?? run.analysis.switchedTo;
};

const listFiles = (run: Invocation, flags: string[], paths: string[]): string[] =>
  run.machine.git(run.state.cwd, ["ls-files", ...flags, "--", ...paths]);

/** A secret that is committed is on its way to everyone who can read the repository. */
const add: Program = (run) => {
  const { operands, has } = parseOptions(run.args);
  if (has("-n --dry-run -u --update -N")) return undefined;
  const isWide = has("-A --all") || operands.some((operand) => run.isDirectory(operand));
  const flags = has("-f --force") ? ["-o", "--directory"] : ["-o", "--exclude-standard"];
  const holdsCredential = (file: string): boolean =>
    isEnvFile(nameOf(file)) &&
    settingsIn(run.machine.read(run.path(file)) ?? "").some(([name, value]) =>
      isSecretVariable(name, value),
    );
  const swept = isWide ? listFiles(run, flags, operands).filter(holdsCredential) : [];
  const named = run.read(operands.filter((operand) => !run.isDirectory(operand)));
  const isNew = (path: string): boolean => listFiles(run, [], [path]).length === 0;
  run.analysis.reveal([...named.filter(({ name }) => isNew(name)), ...run.read(swept)]);
};

const clean: Program = (run) => {
  const { operands, given, values, has } = parseOptions(run.args, "-e --exclude");
  if (has("-n --dry-run")) return undefined;
  const flags = given.map(([name]) => name).filter((name) => /^-[dxX]$/.test(name));
  const kept = values("-e --exclude").map((glob) => `--exclude=${glob}`);
  const lines = run.machine.git(run.state.cwd, [
    "clean",
    "-n",
    ...flags,
    ...kept,
    "--",
    ...operands,
  ]);
  return run.write(
    lines.flatMap((line) => /^Would remove (.*)/.exec(line)?.[1] ?? []),
    "remove",
  );
};

const SUBCOMMANDS: Programs = {
  push,
  config,
  "add stage": add,
  mv: move,
  "checkout switch": checkout,
  "show diff blame annotate cat-file": show,
  log: (run) => (run.args.some((arg) => /^(-p|-u|--patch)$/.test(arg)) ? show(run) : undefined),
  restore(run) {
    const { operands, values, has } = parseOptions(run.args, "-s --source");
    const isIndexOnly = has("-S --staged") && !has("-W --worktree");
    return isIndexOnly ? undefined : takeFrom(run, values("-s --source")[0], operands);
  },
  rm(run) {
    const { operands, has } = parseOptions(run.args);
    if (has("-n --dry-run")) return undefined;
    // To stop tracking a secret is the right thing to do. Any other file leaves the next commit.
    const isGone = (file: string): boolean =>
      !has("--cached") || !(file === "." || run.read([file])[0]);
    return run.write(operands.filter(isGone), "remove");
  },
  clean,
  "apply am"(run) {
    const { operands, has } = parseOptions(run.args, "-p --directory --exclude --include");
    return has("--check --stat --numstat --abort --continue")
      ? undefined
      : applyPatches(run, operands);
  },
  remote(run) {
    const [verb = ""] = run.args;
    if (/^(set-url|remove|rm|rename)$/.test(verb)) return changeConfig(run);
    return /^(-v|--verbose|get-url)$/.test(verb) ? showConfig(run) : undefined;
  },
  "update-ref"(run) {
    const [flag, ref = ""] = run.args;
    if (flag === "-d") run.loseBranch("delete_local_branch", ref.replace(/^refs\/heads\//, ""));
  },
  // With `--all` it takes ignored files such as `.env` out of the work tree.
  stash: (run) =>
    parseOptions(run.args, "-m").has("-a --all") ? clean(run.with(["-dx"])) : undefined,
  "update-index"(run) {
    const { operands, has } = parseOptions(run.args, "--chmod");
    return has("--chmod --force-remove") ? run.write(operands) : undefined;
  },
  "archive format-patch": (run) =>
    run.write(parseOptions(run.args, "-o --output").values("-o --output")),
  branch(run) {
    const { operands, has } = parseOptions(run.args);
    for (const branch of has("-d -D --delete") && !has("-r --remotes") ? operands : []) {
      run.loseBranch("delete_local_branch", branch);
    }
  },
  grep(run) {
    const options = parseOptions(run.args, GREP_OPTIONS);
    const opens = (directory: string, files: string[]): string[] => {
      if (options.has("--no-index --no-exclude-standard")) return files;
      const tracked = new Set(run.machine.git(run.path(directory), ["ls-files"]));
      return files.filter((file) => tracked.has(file));
    };
    const opensNamed = (file: string): boolean => file[0] !== ":";
    return search(run, { options, syntax: "basic", isRecursive: true, opens, opensNamed });
  },
  "ls-files"(run) {
    const { operands, has } = parseOptions(run.args);
    return has("-o -m -d -i --others")
      ? undefined
      : run.listing(() => listFiles(run, [], operands));
  },
  "rev-parse"(run) {
    const [asked] = run.args;
    if (asked === "--show-toplevel") return stream(() => topOf(run));
    if (/^--(absolute-)?git-(common-)?dir$/.test(asked ?? ""))
      return stream(() => `${topOf(run)}/.git`);
    if (asked === "--git-path") return stream(() => `${topOf(run)}/.git/${run.args[1]}`);
    return stream(run.args.join(" ") === "--abbrev-ref HEAD" ? "HEAD" : UNKNOWN);
  },
  credential: (run) =>
    opaque(run.args[0] === "fill" ? [{ kind: "login", name: "git credential fill" }] : []),
  rebase(run) {
    const { values } = parseOptions(run.args, HOOKED.rebase);
    return run.script(values("-x --exec").join("\n"), subshell(run.state));
  },
  "submodule bisect"(run) {
    const [verb, ...words] = parseOptions(run.args.slice(1), "", true).operands;
    if (/^(add|set-url)$/.test(run.args[0] ?? "")) return run.write([`${topOf(run)}/.gitmodules`]);
    if (!/^(foreach|run)$/.test(run.args[0] ?? "")) return undefined;
    return run.script([verb, ...words].join(" "), subshell(run.state));
  },
};

const git: Program = (outer) => {
  const own = parseOptions(outer.args, GIT_OPTIONS, true);
  const [verb = "", ...args] = own.operands;
  const cwd = own.values("-C").reduce((from, to) => pathFrom(from, to), outer.state.cwd);
  outer.analysis.step(cwd.length * args.length);
  outer.worksIn(cwd);
  const run = outer.with(args, { ...subshell(outer.state), cwd });
  // `HEAD` stands for the branch in use, whatever that is called.
  if (verb === "branch" && args[0] === "--show-current") return stream("HEAD");
  // These store their words, in the history or in git's settings.
  if (/^(commit|tag|notes|remote)$/.test(verb)) run.analysis.reveal(run.context.carried);
  const how = howHooksAreSkipped(run, verb, own);
  if (how) run.note({ kind: "skip_hooks", how });
  const names = Object.keys(SUBCOMMANDS).find((key) => key.split(" ").includes(verb));
  return names ? SUBCOMMANDS[names]?.(run) : undefined;
};

export const GIT: Programs = { git };
