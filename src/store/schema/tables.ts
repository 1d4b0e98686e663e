/**
 * The tables. After a change here, `npm run migrations` writes the migration.
 * Times are milliseconds since 1970, and money is in millionths. A `seq` outside the ledger is
 * that of the entry that created the row.
 */
import { sql } from "drizzle-orm";
import {
  customType,
  index,
  integer,
  primaryKey,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";
import { APPROVAL_STATES, type Requirement } from "../../policy/review/quorum.ts";
import type { BoundAction, Review } from "../../wire/approvals.ts";
import { AGENT_STATUSES, AGENT_TYPES } from "../../wire/authority.ts";
import { MODES, ROLES } from "../../wire/fields.ts";
import type { Workload } from "../../wire/identities.ts";
import type { Policy } from "../../wire/rules.ts";
import type { Settings } from "../../wire/tenants.ts";
import { packJson, unpackJson, unpackJws } from "../packing.ts";

export * from "./applied.ts";
export * from "./clock.ts";
export * from "./console.ts";
export * from "./delegations.ts";
export * from "./kept-arguments.ts";
export * from "./outbox.ts";
export { repositories } from "./repositories.ts";
export { services } from "./services.ts";
export * from "./spend.ts";

const json = <Type>() => text({ mode: "json" }).$type<Type>();

/** It is packed where it is signed. A query in plain SQL must unpack it itself. */
const packedJws = customType<{ data: string; driverData: string }>({
  dataType: () => "text",
  fromDriver: unpackJws,
});

const packedJson = customType<{ data: unknown; driverData: string }>({
  dataType: () => "text",
  toDriver: (value) => packJson(JSON.stringify(value)),
  fromDriver: (stored) => JSON.parse(unpackJson(stored)),
});

export const tenants = sqliteTable("tenants", {
  tenant_id: text().primaryKey(),
  name: text().notNull(),
  email: text().notNull().unique(),
  status: text({ enum: ["active", "suspended"] }).notNull(),
  /** Only those that were set. The rest have their defaults. */
  settings: json<Partial<Settings>>().notNull(),
  /** The signing key that this tenant's ledger last announced. */
  kid: text().notNull(),
  created_at: integer().notNull(),
  /** Set while the tenant is frozen. */
  freeze: json<{ since: number; by: string; reason: string | null }>(),
  /** The entry of the latest freeze. Permits from before it stay withdrawn after it ends. */
  last_freeze_seq: integer(),
});

export const apiKeys = sqliteTable(
  "api_keys",
  {
    tenant_id: text().notNull(),
    id: text().notNull(),
    seq: integer().notNull(),
    hash: text().notNull().unique(),
    role: text({ enum: ROLES }).notNull(),
    agent_id: text(),
    name: text(),
    created_at: integer().notNull(),
    revoked_at: integer(),
    expires_at: integer(),
    /** Written outside the ledger, and so never from the writer's cache. */
    last_used_at: integer(),
    /** These three are set on a key that a workload got for its token. */
    identity: text(),
    workload: json<Workload>(),
    token_digest: text(),
  },
  (key) => [
    primaryKey({ columns: [key.tenant_id, key.id] }),
    index("api_keys_in_order").on(key.tenant_id, key.seq),
    index("api_keys_by_identity").on(key.tenant_id, key.identity, key.expires_at),
    uniqueIndex("api_keys_once_a_token").on(key.tenant_id, key.token_digest),
  ],
);

export const modes = sqliteTable(
  "modes",
  {
    tenant_id: text().notNull(),
    /** Empty for the tenant's default. */
    workflow_id: text().notNull(),
    mode: text({ enum: MODES }).notNull(),
    updated_at: integer().notNull(),
  },
  (mode) => [primaryKey({ columns: [mode.tenant_id, mode.workflow_id] })],
);

export const agents = sqliteTable(
  "agents",
  {
    tenant_id: text().notNull(),
    agent_id: text().notNull(),
    id: text().notNull(),
    seq: integer().notNull(),
    status: text({ enum: AGENT_STATUSES }).notNull(),
    agent_type: text({ enum: AGENT_TYPES }).notNull(),
    is_root: integer({ mode: "boolean" }).notNull(),
    restricted_scopes: json<string[]>().notNull(),
    public_key: text().notNull(),
    did: text(),
    name: text(),
    metadata: json<unknown>(),
    created_at: integer().notNull(),
  },
  (agent) => [
    primaryKey({ columns: [agent.tenant_id, agent.agent_id] }),
    index("agents_in_order").on(agent.tenant_id, agent.seq),
  ],
);

/** Triggers refuse every update and deletion. The columns before `nodes` only serve lookups. */
export const ledger = sqliteTable(
  "ledger",
  {
    tenant_id: text().notNull(),
    seq: integer().notNull(),
    id: text().notNull(),
    time: integer().notNull(),
    kind: text().notNull(),
    /** These three are set on decisions only. */
    agent_id: text(),
    verdict: text({ enum: ["permit", "deny"] }),
    effective_verdict: text({ enum: ["permit", "deny"] }),
    /** The decision that this entry follows. Each kind of entry can follow it once. */
    permit_id: text(),
    /** The hashes of the subtrees that this leaf completes, from the leaf up, in base64. */
    nodes: text().notNull(),
    jws: packedJws().notNull(),
  },
  (entry) => [
    primaryKey({ columns: [entry.tenant_id, entry.seq] }),
    index("ledger_by_id").on(entry.id),
    index("ledger_decisions")
      .on(entry.tenant_id, entry.agent_id, entry.seq)
      .where(sql`agent_id IS NOT NULL`),
    index("ledger_denials")
      .on(entry.tenant_id, entry.agent_id, entry.seq)
      .where(sql`verdict = 'deny'`),
    // A permit, its redemption and its outcome write to neither of these two.
    index("ledger_refusals")
      .on(entry.tenant_id, entry.effective_verdict, entry.seq)
      .where(sql`verdict = 'deny' OR effective_verdict = 'deny'`),
    index("ledger_changes")
      .on(entry.tenant_id, entry.seq)
      .where(sql`agent_id IS NULL AND permit_id IS NULL AND kind <> 'dry_run'`),
    uniqueIndex("ledger_once_a_permit")
      .on(entry.tenant_id, entry.permit_id, entry.kind)
      .where(sql`permit_id IS NOT NULL`),
  ],
);

export const policies = sqliteTable(
  "policies",
  {
    tenant_id: text().notNull(),
    id: text().notNull(),
    seq: integer().notNull(),
    version: integer().notNull(),
    hash: text().notNull(),
    created_at: integer().notNull(),
    document: json<Policy>().notNull(),
  },
  (policy) => [
    primaryKey({ columns: [policy.tenant_id, policy.id] }),
    uniqueIndex("policies_by_version").on(policy.tenant_id, policy.version),
  ],
);

export const approvals = sqliteTable(
  "approvals",
  {
    tenant_id: text().notNull(),
    id: text().notNull(),
    seq: integer().notNull(),
    /** A digest of the action and the policy, by which a retry finds its request. */
    binding: text().notNull(),
    agent_id: text().notNull(),
    state: text({ enum: APPROVAL_STATES }).notNull(),
    policy_version: integer().notNull(),
    created_at: integer().notNull(),
    expires_at: integer().notNull(),
    evaluation_id: text(),
    action: json<BoundAction>().notNull(),
    requirement: json<Requirement>().notNull(),
    reviews: json<Review[]>().notNull(),
  },
  (row) => [
    primaryKey({ columns: [row.tenant_id, row.id] }),
    index("approvals_in_order").on(row.tenant_id, row.seq),
    index("approvals_by_binding").on(row.tenant_id, row.binding, row.seq),
    index("approvals_by_state").on(row.tenant_id, row.state, row.policy_version, row.expires_at),
  ],
);

/** What an approval's reviewers are shown. It is erased after the tenant's retention time. */
export const exhibits = sqliteTable(
  "exhibits",
  {
    tenant_id: text().notNull(),
    /** The approval's. */
    id: text().notNull(),
    created_at: integer().notNull(),
    args: json<Record<string, unknown>>(),
    findings: json<unknown>(),
  },
  (exhibit) => [
    primaryKey({ columns: [exhibit.tenant_id, exhibit.id] }),
    index("exhibits_by_age").on(exhibit.tenant_id, exhibit.created_at),
  ],
);

export const secrets = sqliteTable(
  "secrets",
  {
    tenant_id: text().notNull(),
    name: text().notNull(),
    /** Sealed under the master secret. Null once it is removed. */
    sealed: text(),
  },
  (secret) => [primaryKey({ columns: [secret.tenant_id, secret.name] })],
);

/** The first answer to each `Idempotency-Key`. */
export const replays = sqliteTable(
  "replays",
  {
    tenant_id: text().notNull(),
    /** A digest of the caller and its key. */
    id: text().notNull(),
    request_digest: text().notNull(),
    created_at: integer().notNull(),
    answer: packedJson().notNull(),
  },
  (replay) => [primaryKey({ columns: [replay.tenant_id, replay.id] })],
);

export const signingKeys = sqliteTable("signing_keys", {
  generation: integer().primaryKey(),
  kid: text().notNull(),
  public_key: text().notNull(),
  /** Sealed under the master secret. Null once the key is retired. */
  sealed_seed: text(),
  created_at: integer().notNull(),
});

/** Writers that lost a race for a tenant's ledger, and ask the others for a turn. */
export const waiting = sqliteTable(
  "waiting",
  { tenant_id: text().notNull(), writer: text().notNull(), until: integer().notNull() },
  (mark) => [primaryKey({ columns: [mark.tenant_id, mark.writer] })],
);

export type TenantRow = typeof tenants.$inferSelect;
export type KeyRow = typeof apiKeys.$inferSelect;
export type AgentRow = typeof agents.$inferSelect;
export type EntryRow = typeof ledger.$inferSelect;
export type PolicyRow = typeof policies.$inferSelect;
export type ApprovalRow = typeof approvals.$inferSelect;
