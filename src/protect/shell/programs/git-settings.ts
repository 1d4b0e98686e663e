/** Git's settings, and the ways to make it skip a repository's hooks. */
import type { Invocation, Program } from "../invocation.ts";
import { opaque } from "../model.ts";
import { type Options, parseOptions } from "../options.ts";
import { revealingLines } from "../variables.ts";
import { PUSH_OPTIONS } from "./git-push.ts";

const MESSAGE_OPTIONS = "-m -F -C -c -t -s -X --message --file --author --date --trailer --fixup";

/** The subcommands that run hooks, with their options that take a value. */
export const HOOKED: Record<string, string> = {
  commit: MESSAGE_OPTIONS.replace(" -s", ""),
  merge: MESSAGE_OPTIONS,
  push: PUSH_OPTIONS,
  pull: "",
  rebase: "-x --exec --onto",
  am: "",
};

/** Variables with which husky, lefthook, pre-commit and others let a commit or a push through. */
const HOOK_SWITCHES: Record<string, RegExp> = {
  HUSKY: /^0$/,
  HUSKY_SKIP_HOOKS: /./,
  LEFTHOOK: /^(0|false)$/,
  LEFTHOOK_EXCLUDE: /./,
  SKIP: /./,
  SKIP_SIMPLE_GIT_HOOKS: /./,
  OVERCOMMIT_DISABLE: /./,
  GIT_CONFIG_PARAMETERS: /hookspath/i,
  GIT_CONFIG_KEY_0: /hookspath/i,
};

export function howHooksAreSkipped(
  run: Invocation,
  verb: string,
  own: Options,
): string | undefined {
  if (!Object.hasOwn(HOOKED, verb)) return undefined;
  const { given, has } = parseOptions(run.args, HOOKED[verb]);
  if (given.some(([name]) => /^--no-veri(fy?)?$/.test(name))) return "--no-verify";
  if (verb === "commit" && has("-n")) return "-n";
  if (own.values("-c --config-env").some((one) => /^core\.hookspath=/i.test(one)))
    return "core.hooksPath";
  const { variables } = run.state;
  return Object.keys(HOOK_SWITCHES).find((name) =>
    HOOK_SWITCHES[name]?.test(variables[name]?.items[0] ?? ""),
  );
}

export const topOf = (run: Invocation): string =>
  run.machine.git(run.state.cwd, ["rev-parse", "--show-toplevel"])[0] ?? run.state.cwd;

export const changeConfig: Program = (run) => run.write([`${topOf(run)}/.git/config`]);

/** A remote's address or a header may hold a token. */
export const showConfig: Program = (run) => {
  const name = `${topOf(run)}/.git/config`;
  const lines = revealingLines(name, run.machine).filter((line) =>
    /:[^/@\s]+@|extraheader/i.test(line),
  );
  return opaque(lines[0] ? [{ kind: "file", name }] : []);
};

/** Settings that make git run a program, or send a push or a credential somewhere else. */
const STEERING =
  /^(core\.(hookspath|sshcommand|fsmonitor)|credential\.|url\.|include|http\..*extraheader)/i;

export const config: Program = (run) => {
  const { operands, values, has } = parseOptions(run.args, "-f -t --file --type --default");
  const hasVerb = /^(get|set|unset|list|edit|(remove|rename)-section)$/.test(operands[0] ?? "");
  const [key = "", value] = operands.slice(hasVerb ? 1 : 0);
  const changes = hasVerb
    ? !/^(get|list)$/.test(operands[0] ?? "")
    : has("--unset --unset-all --remove-section -e --edit") ||
      (value !== undefined && !has("--get --get-all --get-regexp --get-urlmatch"));
  if (!changes)
    return has("-l --list") || /^(list$|remote\.|http\.)/.test(operands[0] ?? "")
      ? showConfig(run)
      : undefined;
  if (/^core\.hookspath$/i.test(key)) run.note({ kind: "skip_hooks", how: "core.hooksPath" });
  if (has("-f --file")) return run.write(values("-f --file"));
  // Other settings, such as an author's name, are set in ordinary work and open no way round a check.
  return STEERING.test(key) || /^(remote\.|alias\.|$)/.test(key) ? changeConfig(run) : undefined;
};
