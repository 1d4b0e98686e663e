/** Parses with `unbash`, within bounds. Its work grows with a text's length times its nesting. */
import { type ParsedScript, parseRegion } from "unbash";
import { LIMITS } from "../../wire/limits.ts";
import { type Analysis, TooLarge } from "./analysis.ts";

/**
 * The library stops at this depth and has no setting for it, so a parse is started nearly there. Its
 * version is pinned, and tests/protect/shell.test.ts fails if that changes.
 */
const LIBRARY_DEPTH = 256;

export function parseScript(source: string, analysis: Analysis): ParsedScript {
  if (source.length > LIMITS.commandLength) {
    throw new TooLarge(`The command has over ${LIMITS.commandLength} characters. Split it`);
  }
  analysis.step(source.length * LIMITS.commandSubstitutions);
  // Many here-documents on one line take it quadratic time.
  analysis.step(source.split("<<").length ** 2 / 16);
  return requireWhole(
    parseRegion(source, 0, source.length, LIBRARY_DEPTH - LIMITS.commandSubstitutions),
  );
}

/** @throws if the library left a part of the script unread, for being nested too deeply. */
export function requireWhole(script: ParsedScript): ParsedScript {
  if (!script.errors?.some(({ message }) => message.endsWith("depth exceeded"))) return script;
  throw new TooLarge("The command is nested too deeply to be judged");
}
