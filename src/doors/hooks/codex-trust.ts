/**
 * Codex skips a hook, and says nothing of it, until its `config.toml` holds that hook's digest. So
 * installing also writes the digests of Gatehouse's own handlers there, and of no others.
 */
import { messageOf } from "../../base/errors.ts";
import { digest } from "../../proof/canonical.ts";
import { findHandlers, invalid, type Settings } from "./settings.ts";

const EVENTS = { PreToolUse: "pre_tool_use", PostToolUse: "post_tool_use" };

/** The digest of each of Gatehouse's handlers, by the key under which Codex looks it up. */
export function trustOf(settings: Settings): Record<string, { trusted_hash: string }> {
  const entries = Object.entries(EVENTS).flatMap(([event, event_name]) =>
    findHandlers(settings, event).map(({ handler, group, index }) => {
      const trusted_hash = `sha256:${digest({ event_name, hooks: [{ async: false, ...handler }] })}`;
      return [`${settings.file}:${event_name}:${group}:${index}`, { trusted_hash }];
    }),
  );
  return Object.fromEntries(entries);
}

export function readConfig(text: string, file: string): Record<string, unknown> {
  try {
    return Bun.TOML.parse(text) as Record<string, unknown>;
  } catch (error) {
    throw invalid(file, `: this is not valid TOML (${messageOf(error)})`);
  }
}

/** Whether Codex would run every one of Gatehouse's handlers in these settings. */
export function isTrusted(config: Record<string, unknown>, settings: Settings): boolean {
  const state = Object(Object(config.hooks).state);
  return Object.entries(trustOf(settings)).every(
    ([key, { trusted_hash }]) =>
      state[key]?.trusted_hash === trusted_hash && state[key].enabled !== false,
  );
}

/** The text of `config.toml`, trusting the handlers of `after` in place of those of `before`. */
export function withTrust(text: string, file: string, before: Settings, after: Settings): string {
  const wanted = trustOf(after);
  if (isTrusted(readConfig(text, file), after) && before.text === after.text) return text;
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const heading = (key: string): string => `[hooks.state.${JSON.stringify(key)}]`;
  let edited = text;
  for (const key of Object.keys({ ...trustOf(before), ...wanted })) {
    // A table goes with the line breaks that were written around it, unless the next line needs one.
    const members = String.raw`(\r?\n(trusted_hash|enabled) *=[^\r\n]*)*(\r?\n(?=\r?\n|$))?`;
    const table = new RegExp(String.raw`(^|\r?\n)${RegExp.escape(heading(key))}${members}`);
    edited = edited.replace(table, "");
  }
  for (const [key, { trusted_hash }] of Object.entries(wanted)) {
    edited += ["", heading(key), `trusted_hash = "${trusted_hash}"`, ""].join(newline);
  }
  try {
    readConfig(edited, file);
    return edited;
  } catch {
    throw invalid(file, ': write "hooks.state" as tables, as Codex does, and try again');
  }
}
