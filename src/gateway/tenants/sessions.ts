/** Who is signed in to the console. A session only names someone: their standing is read anew. */
import { createHmac, randomBytes } from "node:crypto";
import { and, eq, gt, lte } from "drizzle-orm";
import { CLOCK_SKEW_MS, isoTime } from "../../base/time.ts";
import type { Statement } from "../../store/database.ts";
import { apiKeys, sessions, tenants } from "../../store/schema/tables.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Output } from "../../wire/routes.ts";
import { type Caller, callerOf, checkStanding, isInForce } from "../caller.ts";
import { type Call, change } from "../change.ts";
import type { Gateway } from "../gateway.ts";

type Session = typeof sessions.$inferSelect;
type Holder = Pick<Session, "tenant_id" | "key_id" | "key_hash" | "address">;

/** The kind is part of the digest, so a link never passes for a session, nor the reverse. */
type Kind = "link" | "session";

export const newToken = (): string => randomBytes(32).toString("base64url");

function idOf({ store }: Gateway, kind: Kind, token: string): string {
  return createHmac("sha256", store.vault.derive(`console ${kind}`))
    .update(token)
    .digest("hex");
}

function endOf({ store }: Gateway, kind: Kind): number {
  return store.clock() + 1000 * (kind === "link" ? LIMITS.linkSeconds : LIMITS.sessionSeconds);
}

async function issue(gateway: Gateway, kind: Kind, holder: Holder): Promise<string> {
  const token = newToken();
  const { tenant_id, key_id, key_hash, address } = holder;
  await gateway.store.write([
    { sql: "DELETE FROM sessions WHERE expires_at <= ?", args: [gateway.store.clock()] },
    {
      sql: `INSERT OR IGNORE INTO sessions (id, tenant_id, key_id, key_hash, address, expires_at)
        VALUES (?, ?, ?, ?, ?, ?)`,
      args: [
        idOf(gateway, kind, token),
        tenant_id,
        key_id,
        key_hash,
        address,
        endOf(gateway, kind),
      ],
    },
  ]);
  return token;
}

export async function createConsoleLink(call: Call): Promise<Output<"createConsoleLink">> {
  await change(call, [], () => {});
  const { tenant_id, id, role, name, key_hash = null } = call.caller;
  const expires_at = isoTime(endOf(call, "link"));
  const token = await issue(call, "link", { tenant_id, key_id: id, key_hash, address: null });
  return { url: `${call.url}/console/${tenant_id}/link?token=${token}`, role, name, expires_at };
}

/** For an address that an identity provider has just vouched for. Gives the session's token. */
export function startSession(
  gateway: Gateway,
  tenant_id: string,
  address: string,
): Promise<string> {
  return issue(gateway, "session", { tenant_id, key_id: null, key_hash: null, address });
}

export async function findHolder(
  gateway: Gateway,
  tenantId: string,
  kind: Kind,
  token: string,
): Promise<Holder | undefined> {
  const { query, clock } = gateway.store;
  const isLive = and(
    eq(sessions.tenant_id, tenantId),
    gt(sessions.expires_at, clock()),
    // One that would outlast a new one was made while the clock was ahead.
    lte(sessions.expires_at, endOf(gateway, kind) + CLOCK_SKEW_MS),
  );
  const where = and(eq(sessions.id, idOf(gateway, kind, token)), isLive);
  return (await query.select().from(sessions).where(where))[0];
}

/**
 * One statement turns the link's row into the session's, so a link is spent only once. The session's
 * token is derived from the link and a secret of the browser's. A double click therefore gets the
 * same session twice, which matters because a browser discards the first answer.
 */
export async function spendLink(
  gateway: Gateway,
  tenantId: string,
  link: string,
  browserSecret = newToken(),
): Promise<string | undefined> {
  const token = createHmac("sha256", gateway.store.vault.derive("console session of link"))
    .update(JSON.stringify([tenantId, link, browserSecret]))
    .digest("base64url");
  const [linkId, id] = [idOf(gateway, "link", link), idOf(gateway, "session", token)];
  const latestEnd = endOf(gateway, "link") + CLOCK_SKEW_MS;
  const spend: Statement = {
    sql: `UPDATE sessions SET id = ?, expires_at = ?
      WHERE id = ? AND tenant_id = ? AND expires_at > ? AND expires_at <= ?`,
    args: [id, endOf(gateway, "session"), linkId, tenantId, gateway.store.clock(), latestEnd],
  };
  // Not RETURNING: a batch that is sent twice must give the same answer twice.
  const check: Statement = { sql: "SELECT 1 FROM sessions WHERE id = ?", args: [id] };
  const [, found = []] = await gateway.store.write([spend, check]);
  return found.length > 0 ? token : undefined;
}

export async function endSession(gateway: Gateway, token: string): Promise<void> {
  const args = [idOf(gateway, "session", token)];
  await gateway.store.write([{ sql: "DELETE FROM sessions WHERE id = ?", args }]);
}

/** The caller behind a key's link or session, or undefined once the key has ended or is rotated. */
export async function confirmKey(
  { store, keyUses }: Gateway,
  { tenant_id, key_id, key_hash }: Holder,
): Promise<Caller | undefined> {
  const [found] = await store.query
    .select({ key: apiKeys, status: tenants.status })
    .from(apiKeys)
    .innerJoin(tenants, eq(tenants.tenant_id, apiKeys.tenant_id))
    .where(and(eq(apiKeys.tenant_id, tenant_id), eq(apiKeys.id, key_id ?? "")));
  const now = store.clock();
  if (!found || !isInForce(found.key, now) || found.key.hash !== key_hash) return undefined;
  checkStanding(found.key, found, now);
  keyUses.note(found.key);
  return callerOf(found.key);
}
