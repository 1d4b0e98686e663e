/**
 * The coding agents' directories. Each gives way to one that ends with the run, in which its
 * settings are read-only. Only the agent that was started keeps what it adds to its history.
 */
import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isObject, parseJson } from "../../wire/json.ts";
import type { AgentName } from "../agents/known.ts";
import { realPathOf } from "../disk/directory.ts";
import type { Environment } from "../git/run.ts";
import { entriesOf, type Mounts, resolved } from "./mounts.ts";
import { PLACEHOLDER_ENDING } from "./providers.ts";
import type { Scratch } from "./scratch.ts";

interface AgentHome {
  directory(home: string, env: Environment): string;
  /** A name that ends in a slash is a directory. */
  history(): string[];
  login: string;
  /** Entries that are not shown: other history, and what the agent must write and can make anew. */
  notShown: RegExp;
  /** Directories inside others, which start empty and end with the run. */
  temporary: string[];
}

const HOMES: Partial<Record<AgentName, AgentHome>> = {
  "claude-code": {
    directory: (home, env) => env.CLAUDE_CONFIG_DIR || join(home, ".claude"),
    history: () => [
      `projects/${process
        .cwd()
        .replace(/[^a-z\d]/gi, "-")
        .slice(0, 200)}/`,
    ],
    temporary: ["plugins/data"],
    login: ".credentials.json",
    notShown:
      /^(projects|history\.jsonl|todos|tasks|teams|plans|file-history|shell-snapshots|sessions?(-env)?|statsig|debug|telemetry|ide|backups|downloads|\.last-.*|.*cache.*|.*\.lock)$/,
  },
  codex: {
    directory: (home, env) => env.CODEX_HOME || join(home, ".codex"),
    history: () => ["sessions/", "history.jsonl"],
    temporary: [],
    login: "auth.json",
    notShown:
      /^(\.?tmp|log|(archived_)?sessions|history\.jsonl|session_index.*|shell_snapshots|version\.json|installation_id|app-server.*|.*\.sqlite.*|.*cache.*|.*locks?)$/,
  },
  gemini: {
    directory: (home, env) => join(env.GEMINI_CLI_HOME || home, ".gemini"),
    history: () => ["tmp/"],
    // It keeps a program among its history, and would later run that outside the seal.
    temporary: ["tmp/bin"],
    login: "oauth_creds.json",
    notShown: /^(tmp|history|.*\.lock)$/,
  },
};

export interface StartedAgent {
  name: AgentName;
  /** Whether it needs its own login, since no key is metered for it. */
  signsIn: boolean;
}

function keepHistory(mounts: Mounts, directory: string, name: string): void {
  const path = resolved(join(directory, name));
  mkdirSync(name.endsWith("/") ? path : dirname(path), { recursive: true, mode: 0o700 });
  if (!name.endsWith("/")) appendFileSync(path, "", { mode: 0o600 });
  mounts.showWritable(path);
}

/** Gives the logins that the command must be able to read, and to renew. */
export function mountAgentHomes(
  mounts: Mounts,
  scratch: Scratch,
  home: string,
  started: StartedAgent | undefined,
): string[] {
  return Object.entries(HOMES).flatMap(([name, agent]) => {
    const directory = resolved(agent.directory(home, process.env));
    const isStarted = name === started?.name;
    if (isStarted) for (const one of agent.history()) keepHistory(mounts, directory, one);
    mounts.makeRoomFor(directory);
    const own = scratch.directory();
    mounts.add(directory, ["--bind", own]);
    for (const entry of entriesOf(directory).filter((one) => one.name !== agent.login)) {
      if (!agent.notShown.test(entry.name)) mounts.showEntry(directory, entry);
      else if (entry.isDirectory()) mkdirSync(join(own, entry.name));
    }
    for (const path of agent.temporary.map((one) => resolved(join(directory, one)))) {
      if (!mounts.isWritable(path)) mounts.makeRoomFor(path);
      mounts.add(path, ["--tmpfs"]);
    }
    const login = realPathOf(join(directory, agent.login));
    if (!login) return [];
    const isNeeded = isStarted && started.signsIn;
    if (isNeeded) mounts.add(join(directory, agent.login), ["--bind", login], true);
    else mounts.hide(login);
    return isNeeded ? login : [];
  });
}

/**
 * Claude Code rewrites this file at each start, and it names programs to run. So the command gets
 * a copy, with no saved key, in which the placeholder is already approved.
 */
export function copyClaudeState(
  mounts: Mounts,
  scratch: Scratch,
  home: string,
  blank: (text: string) => string,
  keepsKey: boolean,
): void {
  const path = resolved(join(process.env.CLAUDE_CONFIG_DIR || home, ".claude.json"));
  const saved = realPathOf(path) && parseJson(blank(readFileSync(path, "utf8")));
  const state = {
    ...(isObject(saved) && saved),
    ...(!keepsKey && { primaryApiKey: undefined }),
    customApiKeyResponses: { approved: [PLACEHOLDER_ENDING], rejected: [] },
  };
  mounts.makeRoomFor(path);
  mounts.add(path, ["--bind", scratch.file(JSON.stringify(state))]);
}
