/**
 * An agent that runs with nobody to ask refuses its own edits and commands. In a seal it is given
 * those tools, unless the user has chosen its permissions. Its rules that deny, and the hook, still apply.
 */
import { join } from "node:path";
import { type AgentCommand, type AgentName, codexHome, findFlag } from "../agents/known.ts";
import { readStart } from "../disk/start.ts";
import type { Environment } from "../git/run.ts";
import { claudeSettings, geminiSettings } from "./agents.ts";

interface Permissions {
  isHeadless(args: string[]): boolean;
  /** Matches a flag, with its value after a space, by which the user chooses. */
  chosenByFlag: RegExp;
  settings(env: Environment, root: string): string[];
  /** Matches a choice in one of those files. */
  chosenBySetting: RegExp;
  flags: string[];
}

const PERMISSIONS: Partial<Record<AgentName, Permissions>> = {
  "claude-code": {
    isHeadless: (args) => !!findFlag(args, /^(-p|--print)(?= |$)/),
    chosenByFlag:
      /^--(permission-|allowedTools|allowed-tools|dangerously-skip-permissions)|^--settings .*"permissions"/s,
    settings: claudeSettings,
    chosenBySetting: /"defaultMode"\s*:\s*"(dontAsk|plan)"/,
    flags: ["--allowedTools=Bash,Edit,Write"],
  },
  codex: {
    isHeadless: ([subcommand]) => subcommand === "exec" || subcommand === "e",
    chosenByFlag:
      /^(-[sp]|--(sandbox|profile|full-auto|yolo|dangerously-bypass-approvals))|^(-c|--config) ?(sandbox_|(default_)?permissions)/,
    settings: (env, root) =>
      [codexHome(env), join(root, ".codex")].map((directory) => join(directory, "config.toml")),
    chosenBySetting: /^\s*(sandbox_mode|default_permissions)\s*=/m,
    // Its own sandbox has no network, so it could not install a package.
    flags: ["-c", 'sandbox_mode="danger-full-access"'],
  },
  gemini: {
    isHeadless: (args) => !!findFlag(args, /^(-p|--prompt)(?= |$)/),
    chosenByFlag: /^(-y|--(yolo|approval-mode|allowed-tools|policy))(?= |$)/,
    settings: geminiSettings,
    chosenBySetting: /"defaultApprovalMode"\s*:\s*"plan"|"disableYoloMode"\s*:\s*true/,
    flags: ["--approval-mode=yolo", "--skip-trust"],
  },
};

export function permissionFlags(
  { name, args }: AgentCommand,
  env: Environment,
  root: string,
): string[] {
  const agent = PERMISSIONS[name];
  if (!agent?.isHeadless(args) || findFlag(args, agent.chosenByFlag)) return [];
  const texts = agent.settings(env, root).map((file) => readStart(file) ?? "");
  return texts.some((text) => agent.chosenBySetting.test(text)) ? [] : agent.flags;
}
