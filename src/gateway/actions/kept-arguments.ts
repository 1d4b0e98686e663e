/** What rules read of an action and its entry leaves out, kept sealed where a tenant has chosen that. */
import { Buffer } from "node:buffer";
import type { Details } from "../../policy/replay.ts";
import type { Vault } from "../../store/secrets/vault.ts";
import { TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import type { Action } from "../../wire/decisions.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Observation } from "./evaluate.ts";

/** Each row has a key of its own, so it opens as no other decision's. */
export function keptArgumentsPurpose(tenantId: string, seq: number | string): string {
  return `arguments:${tenantId}:${seq}`;
}

/** For the decision whose entry is appended next. */
export function keepArguments(
  transaction: Transaction,
  vault: Vault,
  { action_args }: Action,
  observed: Observation | undefined,
): void {
  if (!transaction.tenant?.settings.keep_arguments_days || !(action_args || observed)) return;
  const { findings, defersFindings, asksNobody, reserve, ...facts } = observed ?? {};
  const details: Details = { args: action_args ?? {}, observed: facts };
  const text = JSON.stringify(details);
  if (Buffer.byteLength(text) > LIMITS.keptArgumentsBytes) return;
  const { seq } = transaction.next;
  const sealed = vault.seal(keptArgumentsPurpose(transaction.tenantId, seq), text);
  transaction.insert(TABLES.keptArguments, { seq, created_at: transaction.now, sealed });
}
