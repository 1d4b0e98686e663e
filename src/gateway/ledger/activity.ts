/**
 * Lists the entries of a period that fit a filter. It searches a bounded number of entries, however
 * large the ledger is.
 */

import { nextTurn } from "../../base/sleep.ts";
import { HOUR } from "../../base/time.ts";
import type { Entry } from "../../proof/entry.ts";
import { storedClaims } from "../../store/entries.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Call } from "../change.ts";
import { IS_CHANGE, IS_REFUSAL } from "../queries.ts";
import { keepThoseAbout } from "./about-agent.ts";
import {
  CATEGORIES,
  catchUp,
  type Hours,
  type Progress,
  readTallies,
  type Tally,
} from "./tallies.ts";

/**
 * An index that is ordered by `seq`, and its condition. SQLite uses a partial index only if the
 * query repeats that condition word for word.
 */
type Walk = readonly [index: string, terms: string];

const WHOLE: Walk = ["sqlite_autoindex_ledger_1", "true"];
const CHANGES: Walk = ["ledger_changes", IS_CHANGE];
const DECISIONS_OF_AGENT: Walk = ["ledger_decisions", "agent_id = ?4"];
const DENIALS_OF_AGENT: Walk = ["ledger_denials", "agent_id = ?4 AND verdict = 'deny'"];
const refusals = (effect: string): Walk => [
  "ledger_refusals",
  `${IS_REFUSAL} AND effective_verdict = '${effect}'`,
];
const IS_REVIEW = "kind IN ('approval.requested', 'review', 'review.withdrawn')";

/**
 * For each view: the condition on its entries, the index to walk for a whole tenant, and those to
 * walk for one agent.
 */
const VIEWS = {
  decisions: ["kind = 'decision'", WHOLE, [DECISIONS_OF_AGENT]],
  permitted: [CATEGORIES.permitted, WHOLE, [DECISIONS_OF_AGENT]],
  denied: [CATEGORIES.denied, refusals("deny"), [DECISIONS_OF_AGENT]],
  let_through: [CATEGORIES.let_through, refusals("permit"), [DENIALS_OF_AGENT]],
  reviews: [IS_REVIEW, CHANGES, [CHANGES]],
  changes: [`NOT ${IS_REVIEW}`, CHANGES, [CHANGES]],
  everything: ["true", WHOLE, [DECISIONS_OF_AGENT, CHANGES]],
} satisfies Record<string, [keep: string, Walk, Walk[]]>;
export type View = keyof typeof VIEWS;

export interface Filter {
  view: View;
  hours: Hours;
  /** Naming an agent leaves out dry runs, redemptions and outcomes, which no index finds by agent. */
  agent?: string;
  /** Only entries before this sequence number. */
  before?: number;
}

export interface Counts extends Progress {
  tallies: Tally[];
}

interface Found {
  /** Newest first. */
  entries: Entry[];
  /**
   * The `before` of the next page. It is set if the page or the search ended before the period did.
   */
  next?: number;
}

/**
 * The range of sequence numbers that holds the period's entries. It includes all entries that the
 * tallies have yet to count.
 */
function rangeOf(tallies: Tally[], { counted, size }: Progress): [start: number, end: number] {
  const start = tallies.reduce((least, { first_seq }) => Math.min(least, first_seq), counted);
  const end = tallies.reduce((most, { last_seq }) => Math.max(most, last_seq + 1), 0);
  return [start, counted < size ? size : end];
}

export async function readCounts(
  { store, caller }: Call,
  hours: Hours,
  agent = "",
): Promise<Counts> {
  const progress = await catchUp(store, caller.tenant_id, 10);
  return { ...progress, tallies: await readTallies(store, caller.tenant_id, agent, hours) };
}

/** One read stays well under what a libSQL server sends at once, and one page makes only so many. */
const READ = { bytes: 4_000_000, toSift: 500, most: 25 };

async function search(
  call: Call,
  { view, hours, agent = "" }: Filter,
  walked: Walk,
  [start, end]: [number, number],
  limit: number,
): Promise<Found> {
  const [[keep], [index, terms]] = [VIEWS[view], walked];
  // Only decisions are indexed by their agent. Other entries must be read to tell whose they are.
  const sifts = agent !== "" && walked === CHANGES;
  const wanted = sifts ? READ.toSift : limit + 1;
  // `?4 = ?4` keeps the number of parameters the same for the indexes that do not name an agent.
  const walk = `FROM ledger INDEXED BY ${index} WHERE tenant_id = ?1 AND seq < ?3 AND seq >= ?2 AND ?4 = ?4 AND ${terms}`;
  const floor = `SELECT seq ${walk} ORDER BY seq DESC LIMIT 1 OFFSET ${LIMITS.searchedEntries - 1}`;
  const page = `SELECT seq, iif(sum(length(jws)) OVER (ORDER BY seq DESC) <= ${READ.bytes}, jws, NULL)
    FROM (SELECT seq, jws ${walk} AND ${keep} AND time >= ?5 AND time < ?6 ORDER BY seq DESC LIMIT ${wanted})
    ORDER BY seq DESC`;
  const { store, caller } = call;
  const [[[lowest] = []] = []] = await store.read([
    { sql: floor, args: [caller.tenant_id, start, end, agent] },
  ]);

  const entries: Entry[] = [];
  let before = end;
  for (let reads = 0; reads < READ.most; reads++) {
    const args = [
      caller.tenant_id,
      lowest ?? start,
      before,
      agent,
      ...hours.map((hour) => hour * HOUR),
    ];
    const [rows = []] = await store.read([{ sql: page, args }]);
    const sent = rows.filter(([, jws]) => jws !== null);
    const read = sent.map(([, jws]) => storedClaims<Entry>(jws));
    entries.push(...(sifts ? await keepThoseAbout(call, agent, read) : read));
    if (entries.length > limit)
      return { entries: entries.slice(0, limit), next: entries[limit - 1]?.seq };
    if (rows.length < wanted && sent.length === rows.length)
      return { entries, next: lowest as number | undefined };
    before = Number(sent.at(-1)?.[0]);
    await nextTurn();
  }
  return { entries, next: before };
}

export async function readActivity(
  call: Call,
  filter: Filter,
  limit: number,
): Promise<Counts & Found> {
  const { view, hours, agent, before = Number.MAX_SAFE_INTEGER } = filter;
  const counts = await readCounts(call, hours, agent);
  const [, ofTenant, ofAgent] = VIEWS[view];
  const searches = (agent ? ofAgent : [ofTenant]).map(async (walk: Walk) => {
    // An agent's own tallies span only its decisions.
    const isWider = agent && walk === CHANGES;
    const tallies = isWider
      ? await readTallies(call.store, call.caller.tenant_id, "", hours)
      : counts.tallies;
    const [start, end] = rangeOf(tallies, counts);
    return search(call, filter, walk, [start, Math.min(end, before)], limit);
  });
  const found = await Promise.all(searches);

  // The page ends where the first of the searches stopped, so that it has no gap.
  const stops = found.flatMap(({ next }) => next ?? []);
  const stop = stops.length > 0 ? Math.max(...stops) : undefined;
  const all = found.flatMap(({ entries }) => entries);
  const merged =
    found.length > 1
      ? all.filter(({ seq }) => seq >= (stop ?? 0)).sort((a, b) => b.seq - a.seq)
      : all;
  const entries = merged.slice(0, limit);
  return { ...counts, entries, next: merged.length > limit ? entries.at(-1)?.seq : stop };
}
