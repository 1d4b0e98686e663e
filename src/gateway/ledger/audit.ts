/** Streams the audit CSV of a period. */
import { and, eq, inArray } from "drizzle-orm";
import { textStream } from "../../base/streams.ts";
import { DAY, isoTime } from "../../base/time.ts";
import * as csv from "../../proof/audit.ts";
import { encode } from "../../proof/bytes.ts";
import { signCheckpoint } from "../../proof/checkpoint.ts";
import type { Entry } from "../../proof/entry.ts";
import { claimsOf, signJws } from "../../proof/jws.ts";
import { inclusionPath } from "../../proof/merkle.ts";
import { readPage, type StoredEntry } from "../../store/entries.ts";
import { exhibits, policies } from "../../store/schema/tables.ts";
import { readRoots, selectNodes } from "../../store/tree.ts";
import { invalidField } from "../../wire/api-error.ts";
import type { Input } from "../../wire/routes.ts";
import type { Call } from "../change.ts";
import { readPeriod } from "./period.ts";
import { readHead } from "./proofs.ts";

const END_OF_TIME = Number.MAX_SAFE_INTEGER;
/** A libSQL server can send this many at once, even if each is of the largest size. */
const EXHIBITS_A_READ = 12;

/**
 * Gives a function that takes the pages of an audit in order. Before each entry it puts the policy
 * that was then in force, unless the audit already has it, whatever time that policy is dated.
 */
async function policyAdder({
  store,
  caller: { tenant_id },
}: Call): Promise<(page: StoredEntry[]) => Promise<StoredEntry[]>> {
  const ahead = await store.query
    .select({ seq: policies.seq })
    .from(policies)
    .where(eq(policies.tenant_id, tenant_id))
    .orderBy(policies.version);
  return async (page) => {
    const entries: StoredEntry[] = [];
    for (const entry of page) {
      const passed = ahead.findIndex(({ seq }) => seq > entry.seq);
      const inForce = ahead.splice(0, passed < 0 ? ahead.length : passed).at(-1)?.seq ?? entry.seq;
      if (inForce < entry.seq) {
        entries.push(...(await readPage(store, tenant_id, inForce, inForce + 1)));
      }
      entries.push(entry);
    }
    return entries;
  };
}

/** The arguments that reviewers saw, by approval. */
async function argumentsOf({ store, caller }: Call, ids: string[]): Promise<Map<unknown, unknown>> {
  const shown = new Map();
  for (let at = 0; at < ids.length; at += EXHIBITS_A_READ) {
    const some = ids.slice(at, at + EXHIBITS_A_READ);
    const rows = await store.query
      .select({ id: exhibits.id, args: exhibits.args })
      .from(exhibits)
      .where(and(eq(exhibits.tenant_id, caller.tenant_id), inArray(exhibits.id, some)));
    for (const { id, args } of rows) shown.set(id, args);
  }
  return shown;
}

async function rowsOf(call: Call, size: number, receipts: string[]): Promise<string[][]> {
  const entries = receipts.map(claimsOf<Entry>);
  const paths = entries.map(({ seq }) => inclusionPath(seq, [0, size]));
  const ids = [...new Set(entries.flatMap(({ approval_id }) => (approval_id as string) ?? []))];
  const [[nodes = []], shown] = await Promise.all([
    call.store.read([selectNodes(call.caller.tenant_id, paths.flat())]),
    argumentsOf(call, ids),
  ]);
  return entries.map((entry, at) => {
    const hasArguments = entry.kind === "decision" || entry.kind === "review";
    const details = hasArguments ? shown.get(entry.approval_id) : entry.policy;
    const hashes = readRoots(nodes, paths[at] ?? []).map((hash) => encode(hash, "base64"));
    return [
      ...csv.readableCells(csv.LAYOUT, entry),
      csv.jsonCell(details),
      receipts[at] ?? "",
      [size, ...hashes].join(" "),
    ];
  });
}

export async function audit(
  call: Call,
  query: Input<"audit">,
): Promise<ReadableStream<Uint8Array>> {
  const { store, caller } = call;
  const { tenant_id } = caller;
  const from = query.from ? Date.parse(query.from) : 0;
  const to = query.to ? Date.parse(query.to) + (query.to.includes("T") ? 0 : DAY) : END_OF_TIME;
  if (from >= to) throw invalidField("from", "must be before to");
  const now = store.clock();
  const { size, root, signer } = await readHead(store, tenant_id);
  if (from > now && (await readPeriod(store, tenant_id, size, [from, to]).next()).done) {
    throw invalidField("from", "must be in the past");
  }

  async function* text(): AsyncGenerator<string> {
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    yield `\ufeff${csv.csvLine(csv.columnsOf(csv.LAYOUT))}`;
    const addPolicies = await policyAdder(call);
    const rowsDigest = new csv.RowsDigest();
    let [count, datedOutside, latest] = [0, 0, now];
    let previous: number | undefined;
    for await (const page of readPeriod(store, tenant_id, size, [from, to])) {
      for (const { seq, time } of page) {
        datedOutside += seq - 1 - (previous ?? seq - 1);
        previous = seq;
        latest = Math.max(latest, time);
      }
      const entries = await addPolicies(page.filter(({ kind }) => kind !== "dry_run"));
      if (entries.length === 0) continue;
      const rows = await rowsOf(
        call,
        size,
        entries.map(({ jws }) => jws),
      );
      for (const cells of rows) rowsDigest.add(Number(cells[0]), cells.at(-3) !== "");
      count += rows.length;
      yield rows.map(csv.csvLine).join("");
    }
    const manifest: csv.Manifest = {
      format: csv.LAYOUT.format,
      tenant_id,
      from: query.from ? isoTime(from) : null,
      // The manifest vouches for no time that has yet to come, unless an entry is dated in it.
      until: isoTime(Math.min(to, latest + 1)),
      rows: count,
      rows_digest: rowsDigest.finish(),
      dated_outside: datedOutside,
      checkpoint: signCheckpoint({ tenant_id, size, root }, signer),
    };
    yield csv.csvLine(csv.manifestCells(csv.LAYOUT, signJws(manifest, signer)));
  }
  return textStream(text());
}
