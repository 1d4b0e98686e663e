/** The record of what the tenant's file has listed. The gateway only keeps it: the items mean nothing here. */
import { sha256Hex } from "../../proof/bytes.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { readSecret } from "../resources/secrets.ts";

const needsOf = ({ caller }: Call): Need[] => [[BY.applied, caller.tenant_id]];

function itemsOf(transaction: Transaction): string[] {
  return transaction.one(BY.applied, transaction.tenantId)?.items ?? [];
}

export function getApplied(call: Call): Promise<Output<"getApplied">> {
  return change(call, needsOf(call), (transaction) => ({ items: itemsOf(transaction) }));
}

export function recordApplied(
  call: Call,
  { add, remove, file_digest }: Input<"recordApplied">,
): Promise<Output<"recordApplied">> {
  return change(call, needsOf(call), (transaction) => {
    const [old, unwanted] = [new Set(itemsOf(transaction)), new Set(remove)];
    const items = [...new Set([...old, ...add])].filter((item) => !unwanted.has(item));
    const added = items.filter((item) => !old.has(item));
    const removed = [...unwanted].filter((item) => old.has(item));
    if (added.length + removed.length === 0) return { items };
    if (items.length > LIMITS.appliedItems || JSON.stringify(items).length > LIMITS.appliedBytes) {
      const message = `A tenant's file can have made at most ${LIMITS.appliedItems} things, whose names take ${LIMITS.appliedBytes} characters. Prune some.`;
      throw new ApiError("LIMIT_REACHED", message);
    }
    transaction.update(TABLES.applied, { tenant_id: transaction.tenantId, items });
    transaction.append("file.recorded", { file_digest, added, removed });
    return { items };
  });
}

/** Tells an admin who already has a secret whether it is the stored one, and nothing more. */
export async function compareSecret(
  { store, caller }: Call,
  { name, digest }: Input<"compareSecret">,
): Promise<Output<"compareSecret">> {
  const stored = await readSecret(store, caller.tenant_id, name);
  // Both digests are hashed again, so that the time of the comparison reveals nothing.
  return { is_same: stored !== null && sha256Hex(sha256Hex(stored)) === sha256Hex(digest) };
}
