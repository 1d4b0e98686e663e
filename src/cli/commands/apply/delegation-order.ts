/** Finds which of the file's delegations each one narrows, and puts parents before their children. */
import { uncovered } from "../../../policy/authority/scope.ts";
import type { FileDelegation } from "../../../wire/tenant-file.ts";
import type { Path } from "../../kit/yaml-file.ts";
import type { Agents } from "./agents.ts";
import type { Plan } from "./plan.ts";

export interface Wanted {
  terms: FileDelegation;
  path: Path;
  /** Absent for a root's grant, and for one below a delegation that the file does not list. */
  parent?: Wanted;
}

function findParent(plan: Plan, all: Wanted[], { terms, path }: Wanted): Wanted | undefined {
  const held = all.filter((other) => other.terms.to === terms.from);
  const named = held.filter((other) => other.terms.name === (terms.under ?? other.terms.name));
  const [parent, second] = named.filter((other) => !uncovered(other.terms.scope, terms.scope)[0]);
  if (terms.under && !named[0]) {
    plan.fault([...path, "under"], `must name a delegation to "${terms.from}" in this file`);
  } else if (named[0] && !parent) {
    plan.fault([...path, "scope"], `is wider than what "${terms.from}" holds`);
  } else if (second) {
    plan.fault(
      [...path, "from"],
      'holds several delegations that could serve. Name one with "under"',
    );
  }
  return parent;
}

/** What the gateway would refuse in the middle of a run, where the file alone shows it. */
function checkTerms(plan: Plan, agents: Agents, { terms, path, parent }: Wanted): void {
  const { to, limit = Infinity, period, human } = terms;
  if (period && limit === Infinity) plan.fault([...path, "period"], "needs a limit");
  if (agents.isRoot(to)) plan.fault([...path, "to"], "is a root, which receives nothing");
  const most = parent?.terms.limit ?? Infinity;
  if (limit > most) {
    plan.fault([...path, "limit"], `must be at most ${most}, as "${parent?.terms.name}" has`);
  }
  if (parent && human && human !== parent.terms.human) {
    plan.fault([...path, "human"], "is set only by a root's grant, and is passed on from there");
  }
}

export function orderDelegations(plan: Plan, agents: Agents): Wanted[] {
  const all = plan.context.file.delegations.map(
    (terms, at): Wanted => ({ terms, path: ["delegations", at] }),
  );
  for (const wanted of all) {
    wanted.parent = findParent(plan, all, wanted);
    checkTerms(plan, agents, wanted);
  }
  const ordered = new Set<Wanted>();
  for (let before = -1; ordered.size > before; ) {
    before = ordered.size;
    for (const one of all) if (!one.parent || ordered.has(one.parent)) ordered.add(one);
  }
  for (const { path } of all.filter((one) => !ordered.has(one))) {
    plan.fault([...path, "from"], "leads round in a circle, and never to a root");
  }
  return [...ordered];
}
