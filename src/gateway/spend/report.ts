/** What was spent in some days, and what is left of each budget now. */
import { and, desc, eq, gt, isNotNull } from "drizzle-orm";
import { DAY, isoTime } from "../../base/time.ts";
import { toDecimal } from "../../policy/authority/money.ts";
import type { Value } from "../../store/database.ts";
import { delegations } from "../../store/schema/tables.ts";
import { invalidField } from "../../wire/api-error.ts";
import type { Input } from "../../wire/routes.ts";
import type { BudgetLeft, SpendReport, Sum } from "../../wire/spend.ts";
import { presentDelegation, readScopes } from "../authority/delegations.ts";
import { leftOf, readLineages, type StoredLineage } from "../authority/lineages.ts";
import type { Call } from "../change.ts";
import { countSpend } from "./count.ts";

const MOST = { days: 366, rows: 200, countingSteps: 100 };

const dayOf = (time: number): string => isoTime(time).slice(0, 10);

function present([, actions, ...amounts]: Value[] = []): Sum {
  const [spent = 0, estimated = 0, reserved = 0] = amounts.map((it) => toDecimal(Number(it)));
  return { actions: Number(actions), spent, estimated, reserved };
}

/** Those that admins granted come first, since agents can make many small ones. */
async function readBudgets({ store, caller }: Call, agentId?: string): Promise<BudgetLeft[]> {
  const now = store.clock();
  const own = eq(delegations.tenant_id, caller.tenant_id);
  const inForce = and(eq(delegations.standing, "granted"), gt(delegations.ends_at, now));
  const ofAgent = agentId ? eq(delegations.child_agent_id, agentId) : undefined;
  const rows = await store.query
    .select()
    .from(delegations)
    .where(and(own, inForce, ofAgent, gt(delegations.spend_limit, 0)))
    .orderBy(isNotNull(delegations.key_id), desc(delegations.seq))
    .limit(MOST.rows);

  const lineages = await readLineages(
    store,
    caller.tenant_id,
    rows.map(({ id }) => id),
  );
  const scopes = await readScopes(store, caller.tenant_id, rows);
  return rows.map((row) => {
    const shown = presentDelegation(row, scopes.get(row.id) ?? [], now);
    const { human, scope, spend_period, spend_used, resets_at } = shown;
    return {
      delegation_id: row.id,
      agent_id: row.child_agent_id,
      human,
      scope,
      spend_limit: shown.spend_limit as number,
      spend_period,
      spend_used,
      left: leftOf(lineages.get(row.id) as StoredLineage, now) as number,
      resets_at,
    };
  });
}

export async function reportSpend(call: Call, query: Input<"spend">): Promise<SpendReport> {
  const { store, caller } = call;
  const to = query.to ?? dayOf(store.clock());
  const from = query.from ?? dayOf(Date.parse(to) - 29 * DAY);
  const days = (Date.parse(to) - Date.parse(from)) / DAY + 1;
  if (days < 1 || days > MOST.days) {
    throw invalidField("from", `must be one of the ${MOST.days} days that end with ${to}`);
  }
  const { counted, size } = await countSpend(store, caller.tenant_id, MOST.countingSteps);

  const select = (name: string, grouping = "") => ({
    sql: `SELECT nullif(${name}, ''), total(actions), total(spent), total(estimated), total(reserved)
      FROM spend_sums WHERE tenant_id = ?1 AND day BETWEEN ?2 AND ?3 AND ?4 IN ('', agent_id) ${grouping}`,
    args: [caller.tenant_id, from, to, query.agent_id ?? ""],
  });
  const largest = `GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT ${MOST.rows}`;
  const [total = [], ...groups] = await store.read([
    select("''"),
    ...["agent_id", "human", "model"].map((name) => select(name, largest)),
    select("day", "GROUP BY 1 ORDER BY 1"),
  ]);
  const [by_agent = [], by_person = [], by_model = [], by_day = []] = groups.map((rows) =>
    rows.map((row) => ({ name: row[0] as string | null, ...present(row) })),
  );
  const budgets = await readBudgets(call, query.agent_id);
  const sums = { total: present(total[0]), by_agent, by_person, by_model, by_day };
  return { from, to, ...sums, budgets, uncounted: size - counted };
}
