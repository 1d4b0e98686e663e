/** Whether approving would lead to a permit, as things stand. It only informs: the retry is decided anew. */
import { and, eq, inArray } from "drizzle-orm";
import { findWithdrawal } from "../../policy/recheck.ts";
import { modes, tenants } from "../../store/schema/tables.ts";
import type { Store } from "../../store/store.ts";
import type { BoundAction, Outlook } from "../../wire/approvals.ts";
import { type Mode, splitScopes } from "../../wire/fields.ts";
import { leftOf, readLineages, type StoredLineage } from "../authority/lineages.ts";
import { sqlList } from "../queries.ts";
import { modeAmong } from "../tenants/modes.ts";

export const NO_OUTLOOK: Outlook = { obstacle: null, budget_left: null };

function outlookOf(action: BoundAction, chain: StoredLineage, mode: Mode, now: number): Outlook {
  const { action_type, scope_required, cost, via_broker } = action;
  const permit = { action_type, verdict: "permit", scopes: splitScopes(scope_required) } as const;
  const withdrawal = findWithdrawal(permit, {
    agent: chain[0].holder,
    chain,
    chains: [],
    mode,
    now,
  });
  const budget_left = leftOf(chain, now);
  // A metered call's cost is its worst case, and it can go ahead with less.
  const isMetered = via_broker && action_type.startsWith("model:");
  const isShort = budget_left !== null && cost > budget_left && (!isMetered || budget_left === 0);
  const shortfall = isShort ? `It costs ${cost}, and its budget has ${budget_left} left` : null;
  return { obstacle: withdrawal ?? shortfall, budget_left };
}

export async function readOutlooks(
  store: Store,
  tenantId: string,
  actions: BoundAction[],
): Promise<Outlook[]> {
  const workflows = actions.flatMap(({ workflow_id }) => workflow_id ?? []);
  const isWanted = inArray(modes.workflow_id, sqlList(["", ...workflows]));
  const [lineages, [configured, [tenant]]] = await Promise.all([
    readLineages(
      store,
      tenantId,
      actions.map(({ delegation_id }) => delegation_id),
    ),
    store.query.batch([
      store.query
        .select()
        .from(modes)
        .where(and(eq(modes.tenant_id, tenantId), isWanted)),
      store.query
        .select({ freeze: tenants.freeze })
        .from(tenants)
        .where(eq(tenants.tenant_id, tenantId)),
    ]),
  ]);
  return actions.map((action) => {
    const mode = modeAmong(configured, action.workflow_id);
    const outlook = outlookOf(
      action,
      lineages.get(action.delegation_id) as StoredLineage,
      mode,
      store.clock(),
    );
    return tenant?.freeze ? { ...outlook, obstacle: "The tenant is frozen" } : outlook;
  });
}
