/** Recognises, by their exact content, the protected files that everyday tools write. */
import { join } from "node:path";
import { nameOf, parentOf } from "../disk/names.ts";
import { readStart } from "../disk/start.ts";
import type { Difference, Place } from "./difference.ts";
import type { History } from "./history.ts";
import type { KeyChange } from "./settings.ts";

/** Under these rules an empty file means the same as none. An empty `CODEOWNERS` does not. */
const EMPTY_IS_INERT = ["agent_config", "editor_config", "secrets", "out_of_scope"];

/** Claude Code's sandbox always masks these names, and makes some of the placeholders by itself. */
const ALWAYS_MASKED =
  /(^|\/)(\.mcp\.json|\.gitmodules|\.vscode|\.claude\/(hooks|settings(\.local)?\.json))$/;

/**
 * An agent's own sandbox stops a command from creating a file by mounting over its name. That needs
 * an empty file to mount on, which bubblewrap makes read-only, and the agent removes afterwards.
 */
export function isPlaceholder({ path, match, before, after }: Difference): boolean {
  if (before || after?.state.type !== "file" || after.state.size > 0) return false;
  if (match.rule === "git_control" && nameOf(path) === "config.worktree") return true;
  if (ALWAYS_MASKED.test(path)) return true;
  return (after.state.mode & 0o333) === 0 && EMPTY_IS_INERT.includes(match.rule);
}

/** A settings file's allowed calls, and all that it holds besides. Null if it has another shape. */
function splitAllowed(bytes: Buffer | null): { allow: unknown[]; rest: unknown } | null {
  try {
    const { permissions = {}, ...settings } = JSON.parse(bytes?.toString() ?? "");
    const { allow = [], deny = [], ask = [], ...others } = permissions;
    return Array.isArray(allow) ? { allow, rest: [settings, deny, ask, others] } : null;
  } catch {
    return null;
  }
}

/** Claude Code saves a "don't ask again" answer by adding to `permissions.allow`, and nothing else. */
export function isSavedPermission({ path, match, before, after }: Difference): boolean {
  const isLocalSettings = /(^|\/)\.claude\/settings\.local\.json$/.test(path);
  if (!isLocalSettings || match.rule !== "agent_config" || after?.state.type !== "file") {
    return false;
  }
  const old = splitAllowed(before ? before.bytes : Buffer.from("{}"));
  const now = splitAllowed(after.bytes);
  if (!old || !now) return false;
  return now.allow.some((one) => !old.allow.includes(one)) && Bun.deepEquals(old.rest, now.rest);
}

/** Husky 9 points git at `.husky/_`, and husky 8 at `.husky`. The project must already track it. */
export function isHuskySetting(history: History, { key, old, now }: KeyChange): boolean {
  if (key !== "core.hookspath" || old.length > 0 || now.length !== 1) return false;
  const directory = /^((?:\w[\w.-]*\/)*\.husky)(?:\/_)?$/.exec(now[0] ?? "")?.[1];
  return !!directory && history.wasTracked(directory);
}

/** The SHA-256 of the script that runs each hook, as husky 8.0.3, 9.0.11 and 9.1.7 publish it. */
const HUSKY_RUNNERS = [
  "c1641b48a19909e308e8f203af9e945932a7a28dedc22d87f1ac070337cfdadb",
  "548990e1c11285694096184993d907b258d41235461a7ca2551e3b53ff9d3a38",
  "70200b200ca709b0622784f93839a5b2872333a917a09afddefd7dc2d8cdc680",
];
const HUSKY_HOOK = /^#!\/usr\/bin\/env sh\n\. "(\$\(dirname "\$0"\)|\$\{0%\/\*\})\/h"$/;
/** One `echo` of a notice, in which nothing is run. */
const HUSKY_NOTICE = /^echo "husky - DEPRECATED([^"`$\\]|\\.|\$0)*"\n?$/s;

/** Whether a new file is one that husky generates in `.husky/_` when it is first installed. */
export function isHuskyFile({ history, inner }: Place, { before, after }: Difference): boolean {
  const directory = /^((?:.+\/)?\.husky)\/_\/[^/]+$/s.exec(inner)?.[1];
  const text = after?.state.type === "file" ? after.bytes?.toString() : undefined;
  if (before || !directory || text === undefined || !history.wasTracked(directory)) return false;
  // The runner of any other version of husky must match the copy in `node_modules`. Trusting that
  // copy adds no risk, since hooks already run programs from there.
  const isRunner = (name: string): boolean =>
    HUSKY_RUNNERS.includes(after?.state.sha256 ?? "") ||
    [parentOf(directory), ""].some(
      (top) => text === readStart(join(history.repository.root, top, "node_modules/husky", name)),
    );
  switch (nameOf(inner)) {
    case ".gitignore":
      return text.trim() === "*";
    case "h":
      return isRunner("husky");
    case "husky.sh":
      return text === "" || HUSKY_NOTICE.test(text) || isRunner("husky.sh");
    default:
      return HUSKY_HOOK.test(text);
  }
}
