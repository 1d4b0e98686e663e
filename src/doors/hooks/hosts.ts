/** What each coding agent sends to a hook, and how it wants to be answered. */
import { isObject, parseJson } from "../../wire/json.ts";

export interface Dialect {
  deny(reason: string): object;
  /** No objection. It must not skip the host's own prompts, as Claude Code's `allow` would. */
  pass?: object;
}

const CLAUDE: Dialect = {
  deny: (permissionDecisionReason) => ({
    hookSpecificOutput: {
      hookEventName: "PreToolUse",
      permissionDecision: "deny",
      permissionDecisionReason,
    },
  }),
};
const CURSOR: Dialect = {
  deny: (reason) => ({ permission: "deny", user_message: reason, agent_message: reason }),
  // Where a hook fails closed, Cursor takes silence for a failure.
  pass: { permission: "allow" },
};
const GEMINI: Dialect = { deny: (reason) => ({ decision: "deny", reason }), pass: {} };

export const HOSTS = {
  "claude-code": CLAUDE,
  codex: CLAUDE,
  copilot: CLAUDE,
  cursor: CURSOR,
  gemini: GEMINI,
  opencode: CLAUDE,
};
export type HostName = keyof typeof HOSTS;

export function isHost(name: unknown): name is HostName {
  return typeof name === "string" && Object.hasOwn(HOSTS, name);
}

/** `guard` is for the cage's rules only: such an event repeats a tool call, or is none. */
type Stage = "before" | "guard" | "success" | "failure";

/** The event decides the dialect, since Cursor also runs the hooks in Claude Code's settings. */
const EVENTS = new Map<unknown, [Dialect, Stage, tool?: string]>([
  ["PreToolUse", [CLAUDE, "before"]],
  ["PostToolUse", [CLAUDE, "success"]],
  ["PostToolUseFailure", [CLAUDE, "failure"]],
  ["preToolUse", [CURSOR, "before"]],
  ["postToolUse", [CURSOR, "success"]],
  ["postToolUseFailure", [CURSOR, "failure"]],
  ["beforeReadFile", [CURSOR, "guard", "Read"]],
  ["beforeTabFileRead", [CURSOR, "guard", "Read"]],
  ["beforeShellExecution", [CURSOR, "guard", "Shell"]],
  ["BeforeTool", [GEMINI, "before"]],
  ["AfterTool", [GEMINI, "success"]],
]);

export interface HookEvent {
  dialect: Dialect;
  stage: Stage;
  tool: string;
  input: Record<string, unknown>;
  cwd: string;
  /** The same before and after a call. Where a host has no call id, it is the call itself. */
  call: unknown[];
  /** When the host sent the event, if it says. */
  timestamp: unknown;
  /** The file in which the host keeps the conversation, if it says. */
  transcript: unknown;
  result: unknown;
}

/** Where a shell tool is told to run, in the hosts whose `cwd` does not follow it. */
export const DIRECTORY_FIELDS = ["workdir", "working_directory", "dir_path", "directory", "cwd"];

function inputOf(given: unknown): Record<string, unknown> {
  // Cursor sends the arguments of some tools as the text of their JSON.
  const input = typeof given === "string" ? (parseJson(given) ?? given) : given;
  return isObject(input) ? input : { input };
}

/** @throws if it is not an event that a host documents. */
export function readEvent(text: string): HookEvent {
  const sent = parseJson(text);
  if (!isObject(sent)) throw new Error("The hook's input is not a JSON object");
  const [dialect, stage, impliedTool] = EVENTS.get(sent.hook_event_name) ?? [];
  if (!dialect || !stage) {
    throw new Error(`hook_event_name must be one of ${[...EVENTS.keys()].join(", ")}`);
  }
  const tool = impliedTool ?? sent.tool_name;
  const given = impliedTool ? sent : sent.tool_input;
  if (typeof tool !== "string" || tool === "") throw new Error("The hook's input has no tool_name");
  if (stage === "before" && (given ?? null) === null)
    throw new Error("The hook's input has no tool_input");

  const input = inputOf(given);
  const places = [sent.cwd, ...[sent.workspace_roots].flat()];
  const response = sent.tool_response ?? sent.tool_result;
  const hasFailed =
    stage === "success" && isObject(response) && (response.error || response.isError);
  return {
    dialect,
    stage: hasFailed ? "failure" : stage,
    tool,
    input,
    cwd: (places.find((place) => typeof place === "string" && place) as string) ?? process.cwd(),
    call: [
      sent.session_id ?? sent.conversation_id ?? null,
      sent.tool_use_id ?? [tool, given ?? null],
    ],
    timestamp: sent.timestamp ?? null,
    transcript: sent.transcript_path,
    result: response ?? sent.tool_output ?? sent.error ?? sent.error_message,
  };
}
