/** A delegation of the file is known by its name and its receiver. A change to it keeps its spend. */
import { limitToMicros } from "../../../policy/authority/money.ts";
import { overlap } from "../../../policy/authority/scope.ts";
import { namesAnyOf } from "../../../policy/review/identity.ts";
import type { Delegation } from "../../../wire/authority.ts";
import type { FileDelegation } from "../../../wire/tenant-file.ts";
import { readAll } from "../../kit/connect.ts";
import type { Agents } from "./agents.ts";
import { orderDelegations, type Wanted } from "./delegation-order.ts";
import type { Plan } from "./plan.ts";

/** A delegation as it will stand. One that this run grants has no id until then. */
interface Standing {
  id?: string;
  expires: number | undefined;
  max_depth: number;
}

const itemOf = (name: string | undefined, to: string): string => `delegation ${name} to ${to}`;
const sorted = (scopes: string[]): string => [...new Set(scopes)].sort().join();
const timeOf = (text?: string | null): number | undefined => (text ? Date.parse(text) : undefined);
const micros = (limit?: number | null): number => (limit == null ? Infinity : limitToMicros(limit));

function describe({ from, scope, limit, period, human, expires_at }: FileDelegation): string {
  const budget = limit === undefined ? "no limit" : `limit ${limit}${period ? ` a ${period}` : ""}`;
  const parts = [
    `${scope.join()} from ${from}`,
    budget,
    human && `for ${human}`,
    expires_at && `until ${expires_at}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** Whether all but the amount of its limit is as the file says. */
function hasTerms(old: Delegation, terms: FileDelegation, wanted: Standing): boolean {
  const isRoots = old.parent_delegation_id === null;
  return (
    old.parent_agent_id === terms.from &&
    sorted(old.scope.split(",")) === sorted(terms.scope) &&
    old.spend_period === (terms.period ?? null) &&
    (old.spend_limit === null) === (terms.limit === undefined) &&
    old.max_depth === wanted.max_depth &&
    old.human === (terms.human ?? (isRoots ? null : old.human)) &&
    timeOf(old.expires_at) === wanted.expires
  );
}

class Delegations {
  readonly #plan: Plan;
  readonly #agents: Agents;
  readonly #barred: string[];
  readonly #byId: Map<string, Delegation>;
  /** Oldest first. */
  readonly #byReceiver: Map<string, Delegation[]>;
  readonly #standing = new Map<Wanted, Standing>();
  readonly #replaced = new Set<Delegation>();

  constructor(plan: Plan, agents: Agents, barred: string[], all: Delegation[]) {
    [this.#plan, this.#agents, this.#barred] = [plan, agents, barred];
    this.#byId = new Map(all.map((one) => [one.id, one]));
    this.#byReceiver = Map.groupBy(all, (one) => one.child_agent_id);
  }

  #isLive({ status, parent_delegation_id }: Delegation): boolean {
    const parent = this.#byId.get(parent_delegation_id ?? "");
    return status === "active" && (!parent || this.#isLive(parent));
  }

  /** Those in force that an agent holds beside what the file lists. */
  #unlisted(agent: string): Delegation[] {
    const isListed = ({ name }: Delegation): boolean => this.#plan.listed.has(itemOf(name, agent));
    const held = this.#byReceiver.get(agent) ?? [];
    return held.filter((one) => this.#isLive(one) && !isListed(one) && !this.#replaced.has(one));
  }

  #canGrant({ terms, path, parent }: Wanted): boolean {
    const [plan, { from, to, human = null, expires_at }] = [this.#plan, terms];
    const usable = [
      this.#agents.canUse([...path, "from"], from),
      this.#agents.canUse([...path, "to"], to),
    ];
    if (usable.includes(false)) return false;
    const obstacle =
      (parent &&
        !this.#standing.has(parent) &&
        `"${parent.terms.name}" above it is not in force`) ||
      (namesAnyOf(this.#barred, human) && `${human} was offboarded. Name another human`) ||
      ((timeOf(expires_at) ?? Infinity) <= Date.now() && "it has expired");
    if (obstacle) plan.warn(path, `${itemOf(terms.name, to)} is not granted, since ${obstacle}`);
    return !obstacle;
  }

  add(wanted: Wanted): void {
    if (!this.#canGrant(wanted)) return;
    const [plan, { terms, path }] = [this.#plan, wanted];
    const { client, recorded } = plan.context;
    const item = itemOf(terms.name, terms.to);
    const old = this.#byReceiver.get(terms.to)?.findLast(({ name }) => name === terms.name);
    const above = wanted.parent && this.#standing.get(wanted.parent);
    const byHand =
      above || this.#agents.isRoot(terms.from) ? undefined : this.#parentByHand(wanted, old);
    const standing: Standing = {
      expires: timeOf(terms.expires_at) ?? above?.expires ?? timeOf(byHand?.expires_at),
      max_depth: terms.max_depth ?? above?.max_depth ?? 3,
    };
    const isAlike = old !== undefined && hasTerms(old, terms, standing);
    const hasLimit = micros(old?.spend_limit) === micros(terms.limit);
    if (old?.status === "revoked" && isAlike && hasLimit && recorded.has(item)) {
      plan.warn(path, `${item} was revoked, and stays so until this entry changes`);
      return;
    }

    this.#standing.set(wanted, standing);
    if (!isAlike || !this.#isLive(old) || (above && above.id !== old.parent_delegation_id)) {
      this.#grant(wanted, standing, old, above);
      return;
    }
    standing.id = old.id;
    if (hasLimit) return;
    const text = `${item}: limit ${old.spend_limit} becomes ${terms.limit}, with ${old.spend_used} spent`;
    const change = { id: old.id, spend_limit: terms.limit as number };
    plan.steps.push({ sign: "~", text, path, run: () => client.setLimit(change) });
  }

  #parentByHand({ terms, path }: Wanted, old: Delegation | undefined): Delegation | undefined {
    const kept = this.#unlisted(terms.from).filter(
      ({ name }) => !this.#plan.isDropped(itemOf(name, terms.from)),
    );
    if (!kept[0])
      this.#plan.fault([...path, "from"], "is no root, and holds no delegation to pass on");
    return kept.find(({ id }) => id === old?.parent_delegation_id);
  }

  /**
   * The same grant under no name or an earlier one is taken over, or its budget would be given twice.
   * For the same reason, one that was revoked still passes on its spend.
   */
  #findPredecessor({ terms, path }: Wanted, old: Delegation | undefined): Delegation | undefined {
    if (old && old.status !== "revoked") return old;
    const others = this.#unlisted(terms.to);
    const twin = others.find(
      (one) =>
        one.parent_agent_id === terms.from && sorted(one.scope.split(",")) === sorted(terms.scope),
    );
    for (const { id, scope, spend_limit } of others.filter((one) => one !== twin)) {
      if (
        (spend_limit === null && terms.limit === undefined) ||
        !overlap(scope.split(","), terms.scope)
      )
        continue;
      this.#plan.warn(
        path,
        `${terms.to} also holds ${scope} by delegation ${id}, and the budgets add up`,
      );
    }
    return twin ?? old;
  }

  #grant(wanted: Wanted, standing: Standing, old: Delegation | undefined, above?: Standing): void {
    const [plan, { terms, path }] = [this.#plan, wanted];
    const item = itemOf(terms.name, terms.to);
    if (old?.status === "revoked") plan.recordedLast.add(item);
    const replaced = this.#findPredecessor(wanted, old);
    if (replaced) this.#replaced.add(replaced);
    const run = async (): Promise<void> => {
      const granted = await plan.context.client.delegate({
        name: terms.name,
        parent_agent_id: terms.from,
        child_agent_id: terms.to,
        scope: terms.scope,
        spend_limit: terms.limit,
        spend_period: terms.period,
        human: terms.human,
        expires_at: terms.expires_at,
        max_depth: standing.max_depth,
        parent_delegation_id: above?.id,
        replaces: replaced?.id,
      });
      standing.id = granted.id;
    };
    const details = replaced && [
      `in place of ${replaced.id}, whose spend of ${replaced.spend_used} is kept. What was passed on outside this file ends`,
    ];
    plan.steps.push({
      sign: replaced ? "~" : "+",
      text: `${item}: ${describe(terms)}`,
      details,
      path,
      run,
    });
  }

  offerRemovals(): void {
    const { client } = this.#plan.context;
    for (const one of this.#byId.values()) {
      if (!one.name || !this.#isLive(one) || this.#replaced.has(one)) continue;
      const revocation = {
        target_type: "delegation",
        target_id: one.id,
        reason: "No longer in the file",
      } as const;
      this.#plan.exists(
        itemOf(one.name, one.child_agent_id),
        () => client.revoke(revocation),
        ", and all that was passed on",
      );
    }
  }
}

export async function planDelegations(plan: Plan, agents: Agents, barred: string[]): Promise<void> {
  const { client, file } = plan.context;
  const all = await readAll(
    (page) => client.listDelegations({ ...page, granted_by: "admins" }),
    (page) => page.delegations,
  );
  for (const [at, { name, to }] of file.delegations.entries())
    plan.list(["delegations", at], itemOf(name, to));
  const delegations = new Delegations(plan, agents, barred, all);
  for (const wanted of orderDelegations(plan, agents)) delegations.add(wanted);
  delegations.offerRemovals();
}
