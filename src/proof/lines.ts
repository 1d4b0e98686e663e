import { LIMITS } from "../wire/limits.ts";
import { InvalidEvidence } from "./invalid.ts";

export type Source = string | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export function tooLarge(): InvalidEvidence {
  const message = `Apart from an export's lines, evidence is at most ${LIMITS.evidenceBytes} bytes, in ${LIMITS.evidenceLines} lines`;
  return new InvalidEvidence("MALFORMED", message);
}

export function isBlankOrFence(line: string): boolean {
  return /^(```\w*)?$/.test(line.trim());
}

function meaningful(lines: string[]): string[] {
  return lines.map((line) => line.trim()).filter((line) => !isBlankOrFence(line));
}

/** The lines of UTF-8 text, trimmed, without blank ones and Markdown fences. */
export async function* linesOf(source: Source): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const chunks = typeof source === "string" ? [new TextEncoder().encode(source)] : source;
  let partial = "";
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).replaceAll("\r", "\n").split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    if (partial.length > LIMITS.evidenceBytes) throw tooLarge();
    for (const line of meaningful(lines)) yield line;
  }
  yield* meaningful([partial + decoder.decode()]);
}
