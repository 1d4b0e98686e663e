/** Tries a draft policy on a period's decisions. It writes no entry, and no argument leaves the gateway. */
import { nextTurn } from "../../base/sleep.ts";
import { Replay } from "../../policy/replay.ts";
import { findPolicyFaults } from "../../policy/rules/check.ts";
import { claimsOf } from "../../proof/jws.ts";
import { invalidField } from "../../wire/api-error.ts";
import { addGroup, type ReplayGroup } from "../../wire/replay.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { DecisionEntry } from "../actions/decision-entry.ts";
import type { Call } from "../change.ts";
import { readLedgerSize } from "../queries.ts";
import { PastDecisions } from "./past-decisions.ts";
import { readPeriod } from "./period.ts";

/** One answer ends after either of these. On Workers the clock stands still while code runs. */
const MOST_ENTRIES = 5000;
const MOST_MS = 5000;
/** The longest that a replay keeps the thread that decides, but for one slow decision. */
const SLICE_MS = 2;

export async function replayPolicy(
  { store, caller: { tenant_id } }: Call,
  { since, from, ...draft }: Input<"replayPolicy">,
): Promise<Output<"replayPolicy">> {
  const [fault] = findPolicyFaults(draft);
  if (fault) throw invalidField(fault.path.join("."), fault.problem);
  const [replay, history] = [new Replay(draft), new PastDecisions(store, tenant_id)];
  const size = await readLedgerSize(store, tenant_id);
  const period = [Date.parse(since), Number.MAX_SAFE_INTEGER] as const;
  const groups = new Map<string, ReplayGroup>();
  let [decisions, read, sliceBegan] = [0, 0, performance.now()];
  const end = sliceBegan + MOST_MS;

  for await (const page of readPeriod(store, tenant_id, size, period, from)) {
    const entries = page
      .filter(({ kind }) => kind === "decision")
      .map(({ jws }) => claimsOf<DecisionEntry>(jws));
    for (const [at, past] of (await history.read(entries)).entries()) {
      if (performance.now() - sliceBegan > SLICE_MS) {
        await nextTurn();
        sliceBegan = performance.now();
      }
      const difference = replay.compare(past);
      const { seq, agent_id, action_type, target } = entries[at] as DecisionEntry;
      const example = { seq, action_type, target };
      if (difference) addGroup(groups, { ...difference, agent_id, count: 1, example });
    }
    decisions += entries.length;
    read += page.length;
    const last = page.at(-1);
    if (last && (read >= MOST_ENTRIES || performance.now() > end)) {
      return { decisions, groups: [...groups.values()], next: last.seq + 1 };
    }
  }
  return { decisions, groups: [...groups.values()], next: null };
}
