/** Which of some credentials no longer hold. It reads the database, so no instance is behind. */
import { and, eq, inArray, isNotNull, or } from "drizzle-orm";
import { agents, delegations } from "../../store/schema/tables.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { Call } from "../change.ts";
import { sqlList } from "../queries.ts";
import { getFreeze } from "../tenants/freeze.ts";

/** While the tenant is frozen, every key counts as revoked. */
export async function checkRevocations(
  call: Call,
  { keys }: Input<"checkRevocations">,
): Promise<Output<"checkRevocations">> {
  const { store, caller } = call;
  const asked = sqlList(keys);
  const stopped = and(
    eq(agents.tenant_id, caller.tenant_id),
    inArray(agents.status, ["revoked", "suspended"]),
    or(inArray(agents.agent_id, asked), inArray(agents.public_key, asked)),
  );
  const revoked = and(
    eq(delegations.tenant_id, caller.tenant_id),
    isNotNull(delegations.revoked_at),
    inArray(delegations.id, asked),
  );
  const [{ frozen }, ...rows] = await Promise.all([
    getFreeze(call),
    store.query.select({ id: agents.agent_id, key: agents.public_key }).from(agents).where(stopped),
    store.query.select({ id: delegations.id }).from(delegations).where(revoked),
  ]);
  const names = new Set(rows.flat().flatMap((row) => Object.values(row)));
  return { revoked: keys.filter((key) => frozen || names.has(key)) };
}
