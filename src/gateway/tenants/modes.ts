/** A tenant's default mode, and its overrides for workflows. */
import { eq } from "drizzle-orm";
import { isoTime } from "../../base/time.ts";
import { chooseMode } from "../../policy/modes.ts";
import { modes } from "../../store/schema/tables.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Mode } from "../../wire/fields.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";

type Workflow = string | null | undefined;

export function modeNeeds(workflowId: Workflow): Need[] {
  return (workflowId ? ["", workflowId] : [""]).map((id) => [BY.workflow, id]);
}

export function activeMode(transaction: Transaction, workflowId: Workflow, byAgent: boolean): Mode {
  const standing = transaction.one(BY.workflow, "")?.mode ?? "observe";
  const override = workflowId ? transaction.one(BY.workflow, workflowId)?.mode : undefined;
  return chooseMode(standing, override, byAgent);
}

/** The mode of a workflow, by rows that were read outside a transaction. */
export function modeAmong(rows: (typeof modes.$inferSelect)[], workflowId: Workflow): Mode {
  const modeOf = (id: Workflow): Mode | undefined =>
    rows.find((row) => row.workflow_id === id)?.mode;
  return chooseMode(modeOf("") ?? "observe", modeOf(workflowId), false);
}

export function setMode(call: Call, input: Input<"setMode">): Promise<Output<"setMode">> {
  const { tenant_id } = call.caller;
  const [mode, workflow_id] = [input.mode, input.workflow_id ?? ""];
  const run = (transaction: Transaction): Output<"setMode"> => {
    const configured = transaction.all(BY.modesOfTenant, tenant_id);
    const old = configured.find((row) => row.workflow_id === workflow_id);
    if (!old && workflow_id && configured.length >= LIMITS.workflows) {
      const message = `A tenant has at most ${LIMITS.workflows} modes. Use an existing workflow_id.`;
      throw new ApiError("LIMIT_REACHED", message);
    }
    const row = { tenant_id, workflow_id, mode, updated_at: transaction.now };
    if (old) transaction.update(TABLES.modes, row);
    else transaction.insert(TABLES.modes, row);
    transaction.append("mode.set", { workflow_id, mode });
    return { ok: true, tenantId: tenant_id, workflowId: workflow_id, mode };
  };
  return change(call, [[BY.modesOfTenant, tenant_id]], run, { isUrgent: mode === "emergency" });
}

export async function getModes(
  { store, caller }: Call,
  { workflow_id }: Input<"getModes">,
): Promise<Output<"getModes">> {
  const own = eq(modes.tenant_id, caller.tenant_id);
  const rows = await store.query.select().from(modes).where(own).orderBy(modes.workflow_id);
  return {
    active_mode: modeAmong(rows, workflow_id),
    configured: rows.map((row) => ({
      workflowId: row.workflow_id,
      mode: row.mode,
      updatedAt: isoTime(row.updated_at),
    })),
    workflow_id: workflow_id || null,
  };
}
