/** The coding agents that the cage knows, and the ways of starting them that would get past it. */
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { parseOptions } from "../../protect/shell/options.ts";
import { readStart } from "../disk/start.ts";
import type { Environment } from "../git/run.ts";

export type AgentName = "claude-code" | "codex" | "copilot" | "gemini" | "opencode";

interface Known {
  program: string;
  package: string;
  /** Matches a flag, with its value after a space, under which no hook runs. */
  skipsHooks?: RegExp;
  /** Variables that do the same. */
  variables?: string[];
  /** Matches a flag that hands the work to a process which the cage did not start. */
  leaves?: RegExp;
}

const AGENTS: Record<AgentName, Known> = {
  "claude-code": {
    program: "claude",
    package: "@anthropic-ai/claude-code",
    skipsHooks: /^--(bare|safe-mode)(?= |$)|^--settings (?=.*"disableAllHooks"\s*:\s*true)/s,
    variables: ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"],
    leaves: /^--(bg|background|cloud|desktop|environment|tmux)(?= |$)/,
  },
  codex: {
    program: "codex",
    package: "@openai/codex",
    skipsHooks:
      /^--disable (codex_)?hooks$|^(-c|--config) ?(features\.(codex_)?hooks *= *false|hooks(\.(state|PreToolUse)\b| *=))/,
    leaves: /^--(remote|cloud)(?= |$)/,
  },
  copilot: { program: "copilot", package: "@github/copilot", leaves: /^--connect(?= |$)/ },
  gemini: { program: "gemini", package: "@google/gemini-cli" },
  opencode: {
    program: "opencode",
    package: "opencode-ai",
    skipsHooks: /^--pure(?= |$)/,
    variables: ["OPENCODE_PURE"],
    leaves: /^--attach(?= |$)/,
  },
};

export const codexHome = (env: Environment): string => env.CODEX_HOME || join(homedir(), ".codex");

/** Where Codex finds its shared daemon. Isolation hides these, since a script may start Codex unseen. */
export function daemonDirectories(env: Environment): string[] {
  const home = codexHome(env);
  return [
    join(home, "app-server-control"),
    join(home, "app-server-daemon"),
    `/tmp/codex-daemon-${process.getuid?.()}`,
  ];
}

/** Programs that only start the one named after them, each with its options that take a value. */
const LAUNCHERS = new Map([
  ["env", "-u -C --unset --chdir"],
  ["npx", "-p --package --registry --prefix --cache"],
  ["bunx", "-p --package"],
  ["pnpx", "--package"],
  ["nice", "-n --adjustment"],
  ["nohup", ""],
  ["time", "-f -o --format --output"],
  ["timeout", "-k -s --kill-after --signal"],
]);

export interface AgentCommand {
  name: AgentName;
  /** Up to and including the agent's own name. */
  start: string[];
  args: string[];
}

/** The words from the program that would really run, as `claude -p` is in `timeout 60 claude -p`. */
function withoutLaunchers(command: string[]): string[] {
  const [first = "", ...rest] = command;
  const program = basename(first);
  const isPackageRunner = /^(npm (exec|x)|(pnpm|yarn) (exec|dlx)|bun x)$/.test(
    `${program} ${rest[0]}`,
  );
  const valued = LAUNCHERS.get(isPackageRunner ? "npx" : program);
  if (valued === undefined) return command;
  const { operands } = parseOptions(rest.slice(isPackageRunner ? 1 : 0), valued, true);
  // Variables for `env`, and a duration for `timeout`, stand before the program.
  const at = operands.findIndex((word) => !/^\w+=|^[\d.]+[smhd]?$|^--?$/.test(word));
  return at < 0 ? [] : withoutLaunchers(operands.slice(at));
}

export function findAgent(command: string[]): AgentCommand | undefined {
  const [word = "", ...args] = withoutLaunchers(command);
  const name = (Object.keys(AGENTS) as AgentName[]).find(
    (one) =>
      basename(word) === AGENTS[one].program ||
      word.replace(/(?<=.)@.*/, "") === AGENTS[one].package,
  );
  return name && { name, start: command.slice(0, command.length - args.length), args };
}

/** Each flag and the word after it, however the two were joined. Settings are read from their file. */
function flagsIn(args: string[]): string[] {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const words = own.flatMap((word) => /^(--?[\w-]+)=(.*)/s.exec(word)?.slice(1) ?? word);
  return words.map((word, index) => {
    const value = words[index + 1] ?? "";
    return `${word} ${(word === "--settings" && readStart(value)) || value}`.trim();
  });
}

export function findFlag(args: string[], pattern: RegExp | undefined): string | undefined {
  return flagsIn(args)
    .map((flag) => pattern?.exec(flag)?.[0].trim())
    .find(Boolean);
}

/** Claude Code reads only one `--settings`, so the cage adds none beside the user's. */
export const hasOwnSettings = (args: string[]): boolean => !!findFlag(args, /^--settings /);

/** The flag, if any, with which the agent's work would happen outside the cage. */
export function leavingFlag({ name, args }: AgentCommand): string | undefined {
  return findFlag(args, AGENTS[name].leaves);
}

/** Throws if the agent would run without the hook that the cage is about to give it. */
export function checkRunsHooks(agent: AgentCommand, env: Environment): void {
  const { program, skipsHooks, variables = [] } = AGENTS[agent.name];
  const isSet = (name: string): boolean =>
    /^(1|true|yes|on)$/i.test(env[name] ?? "") ||
    agent.start.some((word) => word.startsWith(`${name}=`));
  const cause = findFlag(agent.args, skipsHooks) ?? variables.find(isSet) ?? leavingFlag(agent);
  if (!cause) return;
  throw new GatehouseError(
    "CAGE_HOOK_SKIPPED",
    `With ${cause}, ${program} would run without the hook that checks its tool calls. Leave that out, or give the cage --no-hook.`,
  );
}
