/**
 * A resource is something outside whose credential the gateway holds, such as a repository. Each
 * kind has its own table and settings. What keeps the credential safe is here, for all kinds.
 */
import { and, eq, isNull, type SQL } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { BY, type Lookup, type Need } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError, type ErrorCode, invalidField } from "../../wire/api-error.ts";
import { GITHUB_APP } from "../../wire/forges.ts";
import { type Call, change } from "../change.ts";
import type { Gateway } from "../gateway.ts";
import { readApp, tokenFor } from "./github-app.ts";
import { allowedUrl, callOut } from "./outbound.ts";
import { putSecret, sealSecret, secretPurpose } from "./secrets.ts";

/** What the row of every kind holds. A removed resource keeps its row. */
type Resource = {
  tenant_id: string;
  seq: number;
  upstream: string;
  has_credential: boolean;
  updated_at: number;
  removed_at: number | null;
};

/** A resource with its credential unsealed. Only a door may be given one. */
export type Opened<Row extends Resource = Resource> = Row & { credential: string | null };

export interface ResourceKind<Row extends Resource> {
  /** It names the kind in messages, and begins the stored name of each sealed credential. */
  noun: string;
  lookup: Lookup<Row>;
  notFound: ErrorCode;
  addCommand: string;
  /** Where the key of a GitHub App is exchanged for a token. */
  githubApiOf(upstream: string): string;
}

function locate<Row extends Resource>(
  { noun, lookup }: ResourceKind<Row>,
  name: string,
): { secret: string; needs: Need[] } {
  const secret = `${noun}:${name}`;
  return {
    secret,
    needs: [
      [lookup, name],
      [BY.secret, secret],
    ],
  };
}

function known<Row extends Resource>(
  transaction: Transaction,
  kind: ResourceKind<Row>,
  name: string,
): Row {
  const row = transaction.one(kind.lookup, name);
  if (row?.removed_at === null) return row;
  const message = `There is no ${kind.noun} "${name}" here. An admin adds one with: ${kind.addCommand}`;
  throw new ApiError(kind.notFound, message);
}

/** The condition for a tenant's resources that have not been removed. */
export function servedFor(
  table: Record<"tenant_id" | "removed_at", SQLiteColumn>,
  { caller }: Call,
): SQL | undefined {
  return and(eq(table.tenant_id, caller.tenant_id), isNull(table.removed_at));
}

/** A row without the columns that only the store needs. */
export function settingsIn<Row extends Resource>({
  tenant_id,
  seq,
  removed_at,
  updated_at,
  ...settings
}: Row) {
  return settings;
}

/**
 * Sets a resource's upstream and credential. A credential that is left out is kept, and null erases
 * it. In the same commit, `write` must `save` the kind's own settings and append the entry.
 */
export async function setResource<Row extends Resource, Result>(
  call: Call,
  kind: ResourceKind<Row>,
  name: string,
  given: { upstream: string; credential?: string | null },
  write: (transaction: Transaction, save: (own: Omit<Row, keyof Resource>) => Row) => Result,
): Promise<Result> {
  const { secret, needs } = locate(kind, name);
  const { tenant_id } = call.caller;
  const upstream = allowedUrl(call, given.upstream, "upstream").href.replace(/\/+$/, "");
  if (given.credential?.startsWith(GITHUB_APP)) await readApp(given.credential);
  const sealed = given.credential && sealSecret(call.store, tenant_id, secret, given.credential);

  return change(call, needs, (transaction) =>
    write(transaction, (own) => {
      const old = transaction.one(kind.lookup, name);
      const isKept = sealed === undefined && old?.has_credential === true;
      // Otherwise whoever can edit a resource could have its credential sent to their own address.
      if (isKept && old.upstream !== upstream) {
        throw invalidField("credential", "must be sent again, or as null, when upstream changes");
      }
      if (sealed !== undefined) putSecret(transaction, secret, sealed);
      const row = {
        ...own,
        upstream,
        has_credential: isKept || Boolean(sealed),
        tenant_id,
        seq: old?.seq ?? transaction.next.seq,
        updated_at: transaction.now,
        removed_at: null,
      } as Row;
      const { table } = kind.lookup;
      return old ? transaction.update(table, row) : transaction.insert(table, row);
    }),
  );
}

/** Marks the row as removed and erases the credential. `record` appends the entry. */
export function removeResource<Row extends Resource>(
  call: Call,
  kind: ResourceKind<Row>,
  name: string,
  record: (transaction: Transaction) => unknown,
): Promise<Row> {
  const { secret, needs } = locate(kind, name);
  return change(call, needs, (transaction) => {
    const { now } = transaction;
    const row = {
      ...known(transaction, kind, name),
      has_credential: false,
      updated_at: now,
      removed_at: now,
    };
    putSecret(transaction, secret, null);
    transaction.update(kind.lookup.table, row);
    record(transaction);
    return row;
  });
}

/** Reads the row and the credential together, so that a credential never goes to another upstream. */
export async function openResource<Row extends Resource>(
  call: Call,
  kind: ResourceKind<Row>,
  name: string,
): Promise<Opened<Row>> {
  const { secret, needs } = locate(kind, name);
  const [row, sealed] = await change(call, needs, (transaction) => {
    return [known(transaction, kind, name), transaction.one(BY.secret, secret)?.sealed] as const;
  });
  if (!sealed) return { ...row, credential: null };
  const stored = await call.store.vault.open(secretPurpose(call.caller.tenant_id, secret), sealed);
  return { ...row, credential: await tokenFor(call, kind.githubApiOf(row.upstream), stored) };
}

/** `path` is joined to the upstream as it is, so the door must keep `..` out of it. */
export function callResource(
  gateway: Gateway,
  { upstream }: Pick<Resource, "upstream">,
  path: string,
  init: RequestInit & { signal: AbortSignal },
): Promise<Response> {
  return callOut(gateway, `${upstream}/${path}`, "Upstream", init);
}

/** Each spelling of the credential that upstream might repeat. `sent` is the one that it was given. */
export function spellingsOf({ credential }: Pick<Opened, "credential">, sent: string): string[] {
  return credential ? [sent, credential, encodeURIComponent(credential)] : [];
}

export function blank(text: string, spellings: string[]): string {
  return spellings.reduce((rest, spelling) => rest.replaceAll(spelling, "***"), text);
}
