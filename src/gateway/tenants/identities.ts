/** Whether a token's claims fit an identity, and what a change of identities does to their keys. */
import { fitsOne } from "../../policy/rules/match.ts";
import { canonicalize } from "../../proof/canonical.ts";
import type { KeyRow } from "../../store/schema/tables.ts";
import { BY } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import type { Identity } from "../../wire/identities.ts";
import { settingsOf } from "../change.ts";
import { endKeys } from "./keys.ts";

/** A claim that is a list fits if one of its items does. An object fits nothing. */
export function fitsClaims({ claims }: Identity, token: Record<string, unknown>): boolean {
  return Object.entries(claims).every(([name, patterns]) => {
    const values = Object.hasOwn(token, name) ? [token[name]].flat() : [];
    const texts = values.filter((value) => typeof value !== "object").map(String);
    return [patterns].flat().some((pattern) => texts.some((text) => fitsOne(pattern, text)));
  });
}

export function keysOfIdentity(transaction: Transaction, name: string): KeyRow[] {
  const isOpen = ({ revoked_at, expires_at }: KeyRow): boolean =>
    revoked_at === null && (expires_at ?? 0) > transaction.now;
  return transaction.all(BY.identity, name).filter(isOpen);
}

/**
 * A key was given on its identity's terms, so it ends when they change in anything but
 * `ttl_seconds`.
 */
export function endKeysOfChangedIdentities(transaction: Transaction, wanted: Identity[]): void {
  const termsOf = ({ ttl_seconds, ...terms }: Identity): string => canonicalize(terms);
  const kept = new Set(wanted.map(termsOf));
  const gone = settingsOf(transaction).identities.filter((old) => !kept.has(termsOf(old)));
  transaction.load(gone.map(({ name }) => [BY.identity, name]));
  const keys = gone.flatMap(({ name }) => keysOfIdentity(transaction, name));
  endKeys(transaction, keys, "Its identity was changed or removed");
}
