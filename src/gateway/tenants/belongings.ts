/** Finds all in a tenant that is one person's. It reads the database, so no instance is behind. */
import { and, eq, gt, inArray, isNotNull, isNull, sql } from "drizzle-orm";
import { isSamePerson, namesAnyOf } from "../../policy/review/identity.ts";
import type { Entry } from "../../proof/entry.ts";
import { claimsOf } from "../../proof/jws.ts";
import * as schema from "../../store/schema/tables.ts";
import type { Offboarded } from "../../wire/people.ts";
import { readScopes } from "../authority/delegations.ts";
import { isInForce } from "../caller.ts";
import type { Call } from "../change.ts";
import { IS_CHANGE } from "../queries.ts";

const { apiKeys, approvals, delegations, ledger, sessions } = schema;

export type Belongings = Pick<Offboarded, "keys" | "reviews" | "delegations" | "left"> & {
  sessionIds: string[];
};

/** For each key, the id of the key that created or last rotated it, and so has seen its secret. */
async function readMakers({ store, caller }: Call): Promise<Map<string, string>> {
  const rows = await store.query
    .select({ jws: ledger.jws })
    .from(ledger)
    .where(
      and(
        eq(ledger.tenant_id, caller.tenant_id),
        sql.raw(IS_CHANGE),
        inArray(ledger.kind, ["key.created", "key.rotated"]),
      ),
    )
    .orderBy(ledger.seq);
  const entries = rows.map(({ jws }) => claimsOf<Entry>(jws));
  return new Map(entries.map(({ id, key_id, actor }) => [String(key_id ?? id), actor]));
}

export async function findBelongings(call: Call, address: string): Promise<Belongings> {
  const { store, caller } = call;
  const [{ query }, { tenant_id }, now] = [store, caller, store.clock()];
  const [allKeys, grants, unused, signIns] = await query.batch([
    query
      .select()
      .from(apiKeys)
      .where(and(eq(apiKeys.tenant_id, tenant_id), isNull(apiKeys.identity))),
    // Only a root names the person, and all below its grant ends with that.
    query
      .select()
      .from(delegations)
      .where(
        and(
          eq(delegations.tenant_id, tenant_id),
          isNull(delegations.parent_delegation_id),
          gt(delegations.ends_at, now),
          isNull(delegations.revoked_at),
          isNotNull(delegations.human),
        ),
      ),
    query
      .select({ id: approvals.id, reviews: approvals.reviews })
      .from(approvals)
      .where(
        and(
          eq(approvals.tenant_id, tenant_id),
          inArray(approvals.state, ["pending", "approved"]),
          gt(approvals.expires_at, now),
        ),
      ),
    query
      .select()
      .from(sessions)
      .where(and(eq(sessions.tenant_id, tenant_id), gt(sessions.expires_at, now))),
  ]);

  const isTheirs = (name: string | null): boolean => namesAnyOf([address], name);
  const isSimilar = (name: string | null): boolean =>
    name !== null && !isTheirs(name) && isSamePerson(name, address);
  const theirKeys = new Set(allKeys.filter(({ name }) => isTheirs(name)).map(({ id }) => id));
  const wasAdmin = allKeys.some(({ id, role }) => role === "admin" && theirKeys.has(id));
  const makers = wasAdmin ? await readMakers(call) : undefined;
  const named = grants.filter(({ human }) => isTheirs(human) || isSimilar(human));
  const scopes = await readScopes(store, tenant_id, named);

  const keys = allKeys
    .filter((key) => isInForce(key, now))
    .map(({ id, role, name, agent_id }) => ({ id, role, name, agent_id }));
  const shown = named.map(({ id, child_agent_id, human }) => {
    return { id, child_agent_id, scope: scopes.get(id)?.join() ?? "", human };
  });
  return {
    sessionIds: signIns
      .filter((one) => isTheirs(one.address) || theirKeys.has(one.key_id ?? ""))
      .map(({ id }) => id),
    keys: keys.filter(({ id }) => theirKeys.has(id)),
    reviews: unused
      .filter(({ reviews }) => reviews.some(({ name }) => isTheirs(name)))
      .map(({ id }) => id),
    delegations: shown.filter(({ human }) => isTheirs(human)),
    left: {
      similar_keys: keys.filter(({ name }) => isSimilar(name)),
      similar_delegations: shown.filter(({ human }) => isSimilar(human)),
      seen_keys: keys.filter(
        ({ id }) => !theirKeys.has(id) && theirKeys.has(makers?.get(id) ?? ""),
      ),
    },
  };
}
