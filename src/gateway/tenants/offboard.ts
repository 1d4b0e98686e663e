/**
 * Ends all that one person has in a tenant. The bar commits first, so nothing new can be made in
 * their name while the rest is found and ended. If it is cut short, the same request finishes it.
 */
import { namesAnyOf } from "../../policy/review/identity.ts";
import type { DelegationRow, KeyRow, TenantRow } from "../../store/schema/tables.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Offboarded } from "../../wire/people.ts";
import type { Input } from "../../wire/routes.ts";
import { withdrawLapsedReviews } from "../approvals/lapse.ts";
import { revokeBecause } from "../authority/revoke.ts";
import { type Call, change, settingsOf } from "../change.ts";
import { type Belongings, findBelongings } from "./belongings.ts";
import { checkNotLastAdmin, endKeys } from "./keys.ts";
import { roleOfMember } from "./members.ts";

/** Gives the role that the person had as a member. */
function bar(transaction: Transaction, input: Input<"offboard">): string | null {
  const { address, reason, dry_run } = input;
  const tenant = transaction.tenant as TenantRow;
  const isTheirs = (name: string | null): boolean => namesAnyOf([address], name);
  const adminKeys = transaction
    .all(BY.role, "admin")
    .filter(({ name, revoked_at }) => revoked_at === null && isTheirs(name));
  checkNotLastAdmin(transaction, adminKeys, "offboard the holder of");
  const { barred, members } = settingsOf(transaction);
  const role = roleOfMember(tenant, address) ?? null;
  if (dry_run || namesAnyOf(barred, address)) return role;
  if (barred.length >= LIMITS.barred) {
    const message = `A tenant bars at most ${LIMITS.barred} people. Take those who can no longer sign in off the setting "barred".`;
    throw new ApiError("LIMIT_REACHED", message);
  }

  const others = Object.fromEntries(Object.entries(members).filter(([name]) => !isTheirs(name)));
  const settings = { ...tenant.settings, members: others, barred: [...barred, address] };
  transaction.update(TABLES.tenants, { ...tenant, settings });
  transaction.append("person.offboarded", { address, member_role: role, reason });
  return role;
}

/** An admin may offboard themselves, so this goes on once the caller's own key has ended. */
function endAuthority(call: Call, found: Belongings, reason: string): Promise<void> {
  const needs = [
    ...found.keys.map(({ id }): Need => [BY.key, id]),
    ...found.delegations.map(({ id }): Need => [BY.delegation, id]),
  ];
  const run = (transaction: Transaction): void => {
    const keys = found.keys
      .map(({ id }) => transaction.one(BY.key, id) as KeyRow)
      .filter(({ revoked_at }) => revoked_at === null);
    checkNotLastAdmin(transaction, keys, "offboard the holder of");
    endKeys(transaction, keys, reason);
    for (const { id } of found.delegations) {
      revokeBecause(transaction, transaction.one(BY.delegation, id) as DelegationRow, reason);
    }
  };
  return change(call, needs, run, { isUrgent: true, outlivesCaller: true });
}

export async function offboard(call: Call, input: Input<"offboard">): Promise<Offboarded> {
  const { address, dry_run } = input;
  const member_role = await change(call, [[BY.role, "admin"]], (it) => bar(it, input), {
    isUrgent: !dry_run,
  });
  const found = await findBelongings(call, address);
  const { sessionIds, ...listed } = found;
  if (!dry_run) {
    await endAuthority(call, found, `Offboarded ${address}`);
    // The bar already voids their sessions and reviews. Both are removed so that lifting it revives
    // neither.
    const sql = "DELETE FROM sessions WHERE id IN (SELECT value FROM json_each(?))";
    await call.store.write([{ sql, args: [JSON.stringify(sessionIds)] }]);
    await withdrawLapsedReviews(call);
  }
  return { address, dry_run, member_role, sessions: sessionIds.length, ...listed };
}
