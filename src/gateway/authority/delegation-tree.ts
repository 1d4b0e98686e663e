/** Delegations under those that they came from, a bounded page at a time. */
import { and, desc, eq, gt, lt, or, type SQL } from "drizzle-orm";
import { findFault } from "../../policy/authority/chain.ts";
import { delegations } from "../../store/schema/tables.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Delegation } from "../../wire/authority.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Call } from "../change.ts";
import { presentDelegation, readScopes } from "./delegations.ts";
import { leftOf, readLineages } from "./lineages.ts";

export interface DelegationNode {
  delegation: Delegation;
  /** `cut_off`: in force itself, but something above it is not. */
  standing: Delegation["status"] | "cut_off" | "suspended" | "restricted";
  /** What can still be spent under it and under every budget above it. Null is no limit. */
  left: number | null;
  children: DelegationNode[];
}

/** These delegations and all of their ancestors, by id. Parents come before their children. */
async function readNodes(
  { store, caller }: Call,
  ids: string[],
): Promise<Map<string, DelegationNode>> {
  const lineages = [...(await readLineages(store, caller.tenant_id, ids)).values()];
  const scopes = await readScopes(
    store,
    caller.tenant_id,
    lineages.map(([hop]) => hop.delegation),
  );
  const now = store.clock();
  const nodes = new Map<string, DelegationNode>();
  for (const lineage of lineages) {
    const [{ delegation: row, holder }] = lineage;
    const delegation = presentDelegation(row, scopes.get(row.id) ?? [], now);
    const own = findFault(lineage, [], now) ? "cut_off" : holder.status;
    const standing = delegation.status === "active" ? own : delegation.status;
    const node: DelegationNode = { delegation, standing, left: leftOf(lineage, now), children: [] };
    nodes.set(row.id, node);
    nodes.get(row.parent_delegation_id ?? "")?.children.push(node);
  }
  return nodes;
}

export interface TreeFilter {
  withEnded: boolean;
  agent?: string;
  before?: number;
}

/** The newest delegations that match, each with its ancestors. */
export async function readTree(
  call: Call,
  { withEnded, agent, before }: TreeFilter,
): Promise<{ roots: DelegationNode[]; next?: number }> {
  const { tenant_id, id, seq, standing, ends_at, parent_agent_id, child_agent_id } = delegations;
  const isCurrent = and(eq(standing, "granted"), gt(ends_at, call.store.clock()));
  const terms: (SQL | undefined)[] = [
    eq(tenant_id, call.caller.tenant_id),
    withEnded ? undefined : isCurrent,
    agent ? or(eq(parent_agent_id, agent), eq(child_agent_id, agent)) : undefined,
    before === undefined ? undefined : lt(seq, before),
  ];
  const found = await call.store.query
    .select({ id, seq })
    .from(delegations)
    .where(and(...terms))
    .orderBy(desc(seq))
    .limit(LIMITS.pageSize + 1);
  const page = found.slice(0, LIMITS.pageSize);
  const nodes = await readNodes(
    call,
    page.map((row) => row.id),
  );
  return {
    roots: [...nodes.values()].filter(({ delegation }) => !delegation.parent_delegation_id),
    next: found.length > page.length ? page.at(-1)?.seq : undefined,
  };
}

export async function readNode(call: Call, id: string): Promise<DelegationNode> {
  const node = (await readNodes(call, [id])).get(id);
  if (node) return node;
  throw new ApiError("DELEGATION_NOT_FOUND", "This tenant has no delegation with that id.");
}

const BELOW = `WITH RECURSIVE under(id, agent_id) AS (
    SELECT ?2, NULL
    UNION ALL SELECT below.id, below.child_agent_id
    FROM under CROSS JOIN delegations AS below INDEXED BY delegations_below
      ON tenant_id = ?1 AND parent_delegation_id = under.id AND ends_at > ?3
    WHERE standing = 'granted')
  SELECT agent_id, count(*), sum(count(*)) OVER (), count(*) OVER () FROM under
  WHERE agent_id IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${LIMITS.listedHolders}`;

export interface Dependents {
  delegations: number;
  agents: number;
  /** Those that hold the most come first. */
  holders: [agentId: string, count: number][];
}

/** The delegations in force that would end with this one. */
export async function readDependents({ store, caller }: Call, id: string): Promise<Dependents> {
  const [rows = []] = await store.read([
    { sql: BELOW, args: [caller.tenant_id, id, store.clock()] },
  ]);
  const [, , all = 0, agents = 0] = rows[0] ?? [];
  const holders = rows.map(([agent, count]): [string, number] => [`${agent}`, Number(count)]);
  return { delegations: Number(all), agents: Number(agents), holders };
}
