/** Reads a ledger in order: a page at a time, or the whole as a stream. */

import { textStream } from "../../base/streams.ts";
import { readPage, readPages, type StoredEntry } from "../../store/entries.ts";
import { EXPORT_FORMAT, type ExportHeader, type ExportLine } from "../../wire/ledger.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { Call } from "../change.ts";
import { readLedgerSize } from "../queries.ts";
import { nameActors } from "./actors.ts";
import { currentCheckpoint } from "./proofs.ts";

const ENTRIES_A_READ = 250;

const toLine = ({ seq, jws }: StoredEntry): ExportLine => ({ seq, receipt: jws });

export async function listEntries(
  { store, caller }: Call,
  { from, limit }: Input<"entries">,
): Promise<Output<"entries">> {
  const size = await readLedgerSize(store, caller.tenant_id);
  const start = from ?? Math.max(0, size - limit);
  const page = await readPage(store, caller.tenant_id, start, Math.min(start + limit, size));
  const actors = await nameActors(store, caller.tenant_id, page);
  return { entries: page.map(toLine), size, actors };
}

/** The checkpoint comes first, so that a verifier notices a stream that broke off. */
export async function exportLedger({ store, caller }: Call): Promise<ReadableStream<Uint8Array>> {
  const { size, checkpoint } = await currentCheckpoint(store, caller.tenant_id);
  const lines = (items: (ExportHeader | ExportLine)[]): string =>
    items.map((item) => `${JSON.stringify(item)}\n`).join("");

  async function* text(): AsyncGenerator<string> {
    yield lines([{ format: EXPORT_FORMAT, checkpoint }]);
    for await (const page of readPages(store, caller.tenant_id, [0, size], ENTRIES_A_READ)) {
      yield lines(page.map(toLine));
    }
  }
  return textStream(text());
}
