/** A unified diff for a reviewer to read. Whatever it leaves out, it says so. */
import { Buffer, isUtf8 } from "node:buffer";
import { structuredPatch } from "diff";
import { hasHiddenCharacter, printable } from "../base/text.ts";
import type { Change } from "./changes.ts";
import { toUnknown } from "./errors.ts";
import { SUBMODULE, type TreeEntry } from "./objects.ts";
import type { Repository } from "./repository.ts";

/** `text` is printable but for its tabs and newlines. `complete` is false if a change is unshown. */
export type Diff = {
  text: string;
  complete: boolean;
  /** Set if a hidden character was spelled out, which `text` cannot tell from an escape. */
  hasHidden?: true;
};

/** As multiples of `diffBytes`. One file gets only a share, so that it cannot crowd out the rest. */
const SHARES = { readInAll: 16, readOfOneFile: 6, shownOfOneFile: 1 / 4 };
/** Past these a file is shown as rewritten, since comparing takes quadratic time. */
const EFFORT = { maxEditLength: 1000, timeout: 250 };
const NOT_SHOWN = "Not shown:";

export async function renderDiff(repository: Repository, changes: Change[]): Promise<Diff> {
  const { diffFiles, diffBytes } = repository.budget.limits;
  const shown = changes.toSorted((a, b) => (a.path < b.path ? -1 : 1)).slice(0, diffFiles);
  const blobs = shown
    .flatMap(({ before, after }) => (before?.id === after?.id ? [] : [before, after]))
    .flatMap((entry) => (entry && entry.mode !== SUBMODULE ? entry.id : []));
  const fault = await repository.load(blobs, "blob:none").catch(toUnknown);

  let readable = SHARES.readInAll * diffBytes;
  function bodyOf({ before, after }: Change): string[] {
    if (before?.id === after?.id) return [];
    const [from, to] = [contentOf(repository, before), contentOf(repository, after)];
    if (!from || !to) return [`${NOT_SHOWN} ${fault?.unknown ?? "its content is missing."}`];
    const sizes = `${from.length} bytes before and ${to.length} after`;
    if (from.length + to.length > Math.min(readable, SHARES.readOfOneFile * diffBytes)) {
      return [`${NOT_SHOWN} too large, ${sizes}.`];
    }
    readable -= from.length + to.length;
    if ([from, to].some((data) => data.includes(0) || !isUtf8(data))) {
      return [`${NOT_SHOWN} not UTF-8 text, ${sizes}.`];
    }
    return clip(hunksOf(from.toString(), to.toString()), SHARES.shownOfOneFile * diffBytes);
  }

  const diff: Diff = { text: "", complete: true };
  let room = diffBytes;
  const cut = (index: number): Diff => {
    const rest = `the rest of the diff, in ${changes.length - index} of ${changes.length} files`;
    return { ...diff, text: `${diff.text}${NOT_SHOWN} ${rest}.\n`, complete: false };
  };
  for (const [index, change] of shown.entries()) {
    for (const line of [...headerOf(change), ...bodyOf(change)]) {
      const text = `${line.split("\t").map(printable).join("\t")}\n`;
      room -= Buffer.byteLength(text);
      if (room < 0) return cut(index);
      if (line.startsWith(NOT_SHOWN)) diff.complete = false;
      // A line may end as on Windows.
      if (hasHiddenCharacter(line.replace(/\t|\r$/g, ""))) diff.hasHidden = true;
      diff.text += text;
    }
    await repository.budget.yieldAfter(diffBytes);
  }
  return shown.length < changes.length ? cut(shown.length) : diff;
}

function clip(lines: string[], length: number): string[] {
  let left = length;
  const end = lines.findIndex((line) => {
    left -= line.length + 1;
    return left < 0;
  });
  if (end === -1) return lines;
  return [
    ...lines.slice(0, end),
    `${NOT_SHOWN} the last ${lines.length - end} lines for this file.`,
  ];
}

function contentOf(repository: Repository, entry: TreeEntry | undefined): Buffer | undefined {
  if (!entry) return Buffer.alloc(0);
  if (entry.mode === SUBMODULE) return Buffer.from(`Subproject commit ${entry.id}\n`);
  const object = repository.find(entry.id);
  return object?.type === "blob" ? object.data : undefined;
}

function headerOf({ path, before, after, base }: Change): string[] {
  const name = printable(path);
  const lines = [`diff --git a/${name} b/${name}`];
  if (base) lines.push(`against merge base ${base.slice(0, 12)}`);
  if (!before) lines.push(`new file mode ${after?.mode}`);
  else if (!after) lines.push(`deleted file mode ${before.mode}`);
  else if (before.mode !== after.mode)
    lines.push(`old mode ${before.mode}`, `new mode ${after.mode}`);
  if (before?.id === after?.id) return lines;
  const side = (entry: TreeEntry | undefined, top: string) =>
    entry ? `${top}/${name}` : "/dev/null";
  return [...lines, `--- ${side(before, "a")}`, `+++ ${side(after, "b")}`];
}

function hunksOf(from: string, to: string): string[] {
  const patch = from && to && structuredPatch("", "", from, to, "", "", { context: 3, ...EFFORT });
  const span = (start: number, count: number) => `${count === 0 ? start - 1 : start},${count}`;
  return (patch ? patch.hunks : rewritten(from, to)).flatMap((hunk) => [
    `@@ -${span(hunk.oldStart, hunk.oldLines)} +${span(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
}

/** One hunk that removes every old line and adds every new one. */
function rewritten(from: string, to: string) {
  const side = (text: string, sign: string) => {
    const lines = text.split("\n").map((line) => sign + line);
    if (lines.at(-1) === sign) return { count: lines.length - 1, lines: lines.slice(0, -1) };
    return { count: lines.length, lines: [...lines, "\\ No newline at end of file"] };
  };
  const [gone, come] = [side(from, "-"), side(to, "+")];
  const lines = [...gone.lines, ...come.lines];
  const hunk = { oldStart: 1, oldLines: gone.count, newStart: 1, newLines: come.count, lines };
  return lines.length > 0 ? [hunk] : [];
}
