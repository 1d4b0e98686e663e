/** Gives an agent the hook for one run, by flags and variables, and changes none of the user's files. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { GatehouseError } from "../../base/errors.ts";
import { isObject } from "../../wire/json.ts";
import type { Enclosure } from "../enclosure.ts";
import type { Environment } from "../git/run.ts";
import { agentDirectory } from "../state/workspace.ts";
import { standInHome } from "./gemini-home.ts";
import { type AgentCommand, type AgentName, hasOwnSettings } from "./known.ts";

/** Writes the hook in one agent's format. Empty text stands for no file. */
export interface HookWriter {
  add(text: string, file: string): string;
  remove(text: string, file: string): string;
  /** The digests by which Codex would trust the hook in that text. */
  trust(text: string, file: string): object;
}

export interface Launch extends Disposable {
  command: string[];
  env: Environment;
  /** Files that isolation must keep the agent from changing. */
  readOnly: string[];
  /** Directories of the run's own that the agent must be able to change. */
  writable: string[];
}

interface LaunchParts {
  hook: HookWriter;
  args: string[];
  env: Environment;
  /** The run's own directory. */
  directory: string;
  /** Writes a file there, and gives its path. */
  write(name: string, text: string): string;
}

interface Additions {
  flags?: string[];
  env?: Environment;
  /** The agent's settings files. Set only if it uses the run's directory as its home, and writes there. */
  settings?: string[];
  atEnd?(): void;
}

/** What Codex calls the settings that come from its flags. */
const CODEX_FLAGS_FILE = "/<session-flags>/config.toml";

function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml)}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(
    ([key, one]) => `${JSON.stringify(key)}=${inlineToml(one)}`,
  );
  return `{${members}}`;
}

/** Claude Code and Copilot CLI read the same kind of plugin, and take any number of them. */
function pluginFlags({ hook, directory, write }: LaunchParts): string[] {
  write(".claude-plugin/plugin.json", JSON.stringify({ name: "gatehouse" }));
  write("hooks/hooks.json", hook.add("", directory));
  return ["--plugin-dir", directory];
}

function opencodeSettings(text = "{}"): Record<string, unknown> {
  try {
    return Object(Bun.JSONC.parse(text));
  } catch {
    throw new GatehouseError(
      "SETTINGS_INVALID",
      "OPENCODE_CONFIG_CONTENT is not valid JSON. Mend it or unset it.",
    );
  }
}

const ADD_HOOK: Record<AgentName, (parts: LaunchParts) => Additions> = {
  "claude-code"(parts) {
    const settings = hasOwnSettings(parts.args)
      ? []
      : ["--settings", JSON.stringify({ disableAllHooks: false })];
    return { flags: [...pluginFlags(parts), ...settings] };
  },
  copilot: (parts) => ({ flags: pluginFlags(parts) }),
  codex({ hook }) {
    const text = hook.add("", CODEX_FLAGS_FILE);
    // Only this hook is trusted. The flag that skips the review would trust the project's too.
    const settings = { ...JSON.parse(text).hooks, state: hook.trust(text, CODEX_FLAGS_FILE) };
    const flags = Object.entries(settings).flatMap(([key, value]) => [
      "-c",
      `hooks.${key}=${inlineToml(value)}`,
    ]);
    return { flags: ["-c", "features.hooks=true", ...flags] };
  },
  gemini: ({ hook, env, directory }) => ({
    env: { GEMINI_CLI_HOME: directory },
    settings: [join(directory, ".gemini/settings.json")],
    atEnd: standInHome(directory, env, hook),
  }),
  opencode({ hook, env, directory, write }) {
    const settings = opencodeSettings(env.OPENCODE_CONFIG_CONTENT || undefined);
    const own = pathToFileURL(write("gatehouse.js", hook.add("", directory))).href;
    const plugin = [settings.plugin ?? [], own].flat();
    return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...settings, plugin }) } };
  },
};

/** Interactive Codex would hand its commands to a shared daemon, which is outside the cage. */
function noDaemonFlags({ name, args }: AgentCommand): string[] {
  const isHeadless = ["exec", "e", "review"].includes(args[0] ?? "");
  return name === "codex" && !isHeadless && !args.includes("--no-daemon") ? ["--no-daemon"] : [];
}

/** Flags go before a subcommand. Otherwise they go last, where a wrapper script least minds them. */
function withFlags({ name, start, args }: AgentCommand, flags: string[]): string[] {
  const mayGoLast = name !== "codex" && args[0]?.startsWith("-") && !args.includes("--");
  return mayGoLast ? [...start, ...args, ...flags] : [...start, ...flags, ...args];
}

/** An enclosure edits the same settings file as the hook, so it needs a writer even with no hook. */
function withEdits(hook: HookWriter | undefined, enclosure?: Enclosure): HookWriter | undefined {
  const edit = enclosure?.editSettings;
  if (!edit) return hook;
  const writer: HookWriter = hook ?? {
    add: (text) => text,
    remove: (text) => text,
    trust: () => ({}),
  };
  return { ...writer, add: (text, file) => edit(writer.add(text, file)) };
}

/** Without `hook`, the agent is only kept inside the cage. */
export function prepareLaunch(
  agent: AgentCommand,
  runId: string,
  env: Environment,
  hook: HookWriter | undefined,
  enclosure?: Enclosure,
): Launch {
  const directory = agentDirectory(runId);
  const readOnly: string[] = [];
  function write(name: string, text: string): string {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    readOnly[0] = directory;
    return path;
  }
  const remove = (): void => rmSync(directory, { recursive: true, force: true });

  mkdirSync(directory, 0o700);
  try {
    const writer = withEdits(hook, enclosure);
    const added = writer
      ? ADD_HOOK[agent.name]({ hook: writer, args: agent.args, env, directory, write })
      : {};
    return {
      command: withFlags(agent, [
        ...noDaemonFlags(agent),
        ...(enclosure?.agentFlags ?? []),
        ...(added.flags ?? []),
      ]),
      env: { ...env, ...added.env },
      readOnly: [...readOnly, ...(enclosure?.confine ? (added.settings ?? []) : [])],
      writable: added.settings ? [directory] : [],
      [Symbol.dispose]() {
        // Nothing that a sealed command has saved there may reach the real home.
        if (!enclosure?.confine) added.atEnd?.();
        remove();
      },
    };
  } catch (error) {
    remove();
    throw error;
  }
}
