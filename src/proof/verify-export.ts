/** Checks an export in one pass and constant memory, and names the first entry at fault. */
import * as v from "valibot";
import { parseJson, repeatsName } from "../wire/json.ts";
import { ExportLine } from "../wire/ledger.ts";
import { equalBytes } from "./bytes.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { type Entry, linkTo, verifyReceipt } from "./entry.ts";
import { InvalidEvidence } from "./invalid.ts";
import type { KeySet } from "./keys.ts";
import { Frontier, leafHash } from "./merkle.ts";
import { checkMayExtend, rewritten } from "./verify-proof.ts";

type Lines = AsyncGenerator<string>;

function parseLine(text: string): ExportLine | undefined {
  const line = parseJson(text);
  return v.is(ExportLine, line) && !repeatsName(text, line) ? line : undefined;
}

/** The line's entry, or why it is not a signed entry of this ledger. */
function open(line: ExportLine, checkpoint: Checkpoint, keys: KeySet): Entry | InvalidEvidence {
  try {
    const entry = verifyReceipt(line.receipt, keys);
    if (entry.tenant_id === checkpoint.tenant_id && entry.seq === line.seq) return entry;
    const truth = `It was signed as entry ${entry.seq} of tenant ${entry.tenant_id}`;
    return new InvalidEvidence("MALFORMED", truth);
  } catch (error) {
    if (error instanceof InvalidEvidence) return error;
    throw error;
  }
}

async function comesLater(seq: number, rest: Lines): Promise<boolean> {
  for await (const text of rest) if (parseLine(text)?.seq === seq) return true;
  return false;
}

function added(where: string, seq: number): InvalidEvidence {
  return new InvalidEvidence("ENTRY_ADDED", `An entry was added ${where}`, seq);
}

function changed(seq: number, cause: string): InvalidEvidence {
  return new InvalidEvidence("ENTRY_CHANGED", `Entry ${seq} was changed. ${cause}`, seq);
}

/** Says what happened, when `found` stands where entry `seq` belongs. */
async function diagnose(
  seq: number,
  found: Entry | InvalidEvidence,
  rest: Lines,
): Promise<InvalidEvidence> {
  const later = await comesLater(seq, rest);
  if (found instanceof InvalidEvidence || found.seq < seq) {
    if (later) return added(`before entry ${seq}`, seq);
    return changed(seq, found instanceof Error ? found.message : `It repeats entry ${found.seq}`);
  }
  const fate = later ? "moved" : "dropped";
  const message = `Entry ${seq} was ${fate}: entry ${found.seq} stands in its place`;
  return new InvalidEvidence(later ? "ENTRY_MOVED" : "ENTRY_DROPPED", message, seq);
}

/** Checks that `lines` are exactly the entries of `checkpoint`, and begin with those of `since`. */
export async function verifyEntries(
  lines: Lines,
  checkpoint: Checkpoint,
  options: { keys: KeySet; since?: Checkpoint; onProgress?: (done: number, total: number) => void },
): Promise<void> {
  const { keys, since, onProgress } = options;
  if (since) checkMayExtend(since, checkpoint);
  const swapped = (seq: number): InvalidEvidence =>
    changed(seq, "It is signed, but the ledger that goes on from it held another entry there");
  const tree = new Frontier();
  let prev: string | null = null;

  for await (const text of lines) {
    const seq = tree.size;
    if (seq === checkpoint.size) throw added(`after entry ${seq - 1}, the checkpoint's last`, seq);
    const line = parseLine(text);
    if (!line) {
      const next = await lines.next();
      if (next.done && !text.endsWith("}")) break;
      if (!next.done && parseLine(next.value)?.seq === seq) throw added(`before entry ${seq}`, seq);
      throw changed(seq, "Its line is not an entry");
    }
    const entry = open(line, checkpoint, keys);
    if (entry instanceof InvalidEvidence || entry.seq !== seq) {
      throw await diagnose(seq, entry, lines);
    }
    if (entry.prev !== prev) throw swapped(Math.max(seq - 1, 0));

    const leaf = leafHash(line.receipt);
    tree.append(leaf);
    prev = linkTo(leaf);
    if (tree.size === since?.size && !equalBytes(tree.root(), since.root)) throw rewritten(since);
    onProgress?.(tree.size, checkpoint.size);
  }

  if (tree.size < checkpoint.size) {
    const message = `The tail was cut at entry ${tree.size}: the checkpoint counts ${checkpoint.size} entries`;
    throw new InvalidEvidence("TAIL_CUT", message, tree.size);
  }
  if (!equalBytes(tree.root(), checkpoint.root)) throw swapped(tree.size - 1);
}
