import { findListed, namesAnyOf } from "../../policy/review/identity.ts";
import type { TenantRow } from "../../store/schema/tables.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import type { Role } from "../../wire/fields.ts";
import type { Caller } from "../caller.ts";
import type { Gateway } from "../gateway.ts";
import { readTenant } from "../queries.ts";

/** A tenant that does not exist gives the same error, so that a stranger learns nothing. */
export function notAMember(address: string | null): ApiError {
  const message = `${address} is not a member of this tenant. Ask its admin to add the address.`;
  return new ApiError("NOT_A_MEMBER", message);
}

export function roleOfMember(tenant: TenantRow | undefined, address: string): Role | undefined {
  const members = (tenant?.status === "active" && tenant.settings.members) || {};
  const entry = findListed(Object.keys(members), address);
  return entry && !isBarred(tenant, address) ? members[entry] : undefined;
}

function isBarred(tenant: TenantRow | undefined, name: string | null): boolean {
  return namesAnyOf(tenant?.settings.barred ?? [], name);
}

/** Nothing new is made in the name of someone who was offboarded. */
export function checkNotBarred(
  tenant: TenantRow | undefined,
  field: string,
  name: string | null = null,
): void {
  if (!isBarred(tenant, name)) return;
  throw invalidField(
    field,
    'is a person who was offboarded. "gatehouse offboard --undo" lifts the bar',
  );
}

/** The caller behind a verified address, by what the database says now. */
export async function confirmMember(
  { store }: Gateway,
  tenant_id: string,
  source: NonNullable<Caller["source"]>,
  address: string,
): Promise<Caller> {
  const role = roleOfMember(await readTenant(store, tenant_id), address);
  if (!role) throw notAMember(address);
  const name = address.toLowerCase();
  return { tenant_id, id: `${source}:${name}`, role, agent_id: null, name, source };
}
