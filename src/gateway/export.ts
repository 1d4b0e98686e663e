/** Reads a ledger in order: a page at a time, or the whole as a stream. */
import type { Store } from "../store/store.ts";
import { selectSize } from "../store/tree.ts";
import { EXPORT_FORMAT, type ExportHeader, type ExportLine } from "../wire/ledger.ts";
import type { Input, Output } from "../wire/routes.ts";
import type { Call } from "./change.ts";
import { currentCheckpoint } from "./proofs.ts";

const ENTRIES_A_READ = 250;

async function readEntries(
  store: Store,
  tenantId: string,
  start: number,
  end: number,
): Promise<ExportLine[]> {
  const sql =
    "SELECT seq, jws FROM ledger WHERE tenant_id = ? AND seq >= ? AND seq < ? ORDER BY seq";
  const [rows = []] = await store.read([{ sql, args: [tenantId, start, end] }]);
  return rows.map(([seq, receipt]) => ({ seq, receipt }) as ExportLine);
}

export async function listEntries(
  { store, caller }: Call,
  { from, limit }: Input<"entries">,
): Promise<Output<"entries">> {
  const [rows] = await store.read([selectSize(caller.tenant_id)]);
  const size = Number(rows?.[0]?.[0]);
  const start = from ?? Math.max(0, size - limit);
  const entries = await readEntries(store, caller.tenant_id, start, Math.min(start + limit, size));
  return { entries, size };
}

/** The checkpoint comes first, so that a verifier notices a stream that broke off. */
export async function exportLedger({ store, caller }: Call): Promise<ReadableStream<Uint8Array>> {
  const { size, checkpoint } = await currentCheckpoint(store, caller.tenant_id);
  const lines = (items: (ExportHeader | ExportLine)[]): Uint8Array =>
    new TextEncoder().encode(items.map((item) => `${JSON.stringify(item)}\n`).join(""));
  let next = 0;
  return new ReadableStream({
    start: (stream) => stream.enqueue(lines([{ format: EXPORT_FORMAT, checkpoint }])),
    async pull(stream) {
      // A local database never makes this wait, and decisions must have their turns.
      await new Promise((resolve) => setImmediate(resolve));
      const end = Math.min(next + ENTRIES_A_READ, size);
      stream.enqueue(lines(await readEntries(store, caller.tenant_id, next, end)));
      next = end;
      if (next === size) stream.close();
    },
  });
}
