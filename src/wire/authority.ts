/** Agents, roots, delegations and revocations. */
import * as v from "valibot";
import {
  Amount,
  Flag,
  Id,
  Instant,
  integer,
  JsonObject,
  MaybeNumber,
  MaybeText,
  oneOf,
  PERIODS,
  ScopePatterns,
  text,
} from "./fields.ts";
import { LIMITS } from "./limits.ts";

const POSTURES = ["active", "restricted", "suspended"] as const;
export const AGENT_STATUSES = [...POSTURES, "revoked"] as const;

export const AGENT_TYPES = [
  "general",
  "executor",
  "explorer",
  "planner",
  "reviewer",
  "monitor",
] as const;
export type AgentType = (typeof AGENT_TYPES)[number];

export const NewAgent = v.object({
  agent_id: v.pipe(
    Id,
    v.notValues([".", ".."], "must not be a dot or two, which a URL cannot hold"),
  ),
  public_key: text(LIMITS.publicKeyLength),
  did: v.nullish(text()),
  name: v.nullish(text()),
  agent_type: v.nullish(oneOf(AGENT_TYPES), "general"),
  metadata: v.nullish(
    v.pipe(
      JsonObject,
      v.check(
        (value) => JSON.stringify(value).length <= LIMITS.metadataBytes,
        `must be at most ${LIMITS.metadataBytes} characters of JSON`,
      ),
    ),
  ),
});
export const Agent = v.object({
  id: v.string(),
  agent_id: v.string(),
  public_key: v.string(),
  did: MaybeText,
  name: MaybeText,
  status: v.picklist(AGENT_STATUSES),
  agent_type: v.picklist(AGENT_TYPES),
  is_root: v.boolean(),
  restricted_scopes: v.array(v.string()),
  metadata: v.unknown(),
  created_at: v.string(),
});

export const PostureChange = v.object({
  status: oneOf(POSTURES),
  reason: text(),
  restricted_scopes: v.nullish(ScopePatterns),
  agent_id: Id,
});
export const PostureChanged = v.object({
  agent_id: v.string(),
  old_status: v.picklist(POSTURES),
  new_status: v.picklist(POSTURES),
  reason: v.string(),
  restricted_scopes: v.nullable(v.array(v.string())),
  changed_at: v.string(),
});

export const RootDesignation = v.object({
  agent_id: Id,
  tenant_id: v.nullish(Id),
  re_root: v.nullish(Flag, false),
  reason: v.nullish(text()),
});
export const RootDesignated = v.object({
  tenant_id: v.string(),
  agent_id: v.string(),
  is_root: v.literal(true),
  designated_by: v.string(),
  designated_at: v.string(),
  re_root: v.boolean(),
  reason: MaybeText,
});

export const NewDelegation = v.object({
  parent_agent_id: Id,
  child_agent_id: Id,
  scope: v.pipe(ScopePatterns, v.nonEmpty("must hold at least one scope")),
  spend_limit: v.nullish(Amount),
  spend_period: v.nullish(oneOf(PERIODS)),
  max_depth: v.nullish(integer(0, LIMITS.chainDepth), 3),
  expires_at: v.nullish(Instant),
  human: v.nullish(Id),
  parent_delegation_id: v.nullish(Id),
  /** What to do if the receiver holds some of these scopes already, and either has a budget. */
  on_overlap: v.nullish(oneOf(["add", "refuse", "replace"])),
  /** Unique among the receiver's delegations. Only an admin may set it. */
  name: v.nullish(Id),
  /** One of the receiver's delegations, which is revoked, and whose spend is carried over. */
  replaces: v.nullish(Id),
});
export const LimitChange = v.object({ id: Id, spend_limit: Amount });
export const Delegation = v.object({
  id: v.string(),
  tenant_id: v.string(),
  name: v.optional(v.string()),
  parent_agent_id: v.string(),
  child_agent_id: v.string(),
  scope: v.string(),
  spend_limit: MaybeNumber,
  spend_used: v.number(),
  spend_period: v.nullable(v.picklist(PERIODS)),
  resets_at: MaybeText,
  max_depth: v.number(),
  current_depth: v.number(),
  parent_delegation_id: MaybeText,
  human: MaybeText,
  status: v.picklist(["active", "expired", "revoked"]),
  expires_at: MaybeText,
  created_at: v.string(),
  revoked_at: MaybeText,
});
export type Delegation = v.InferOutput<typeof Delegation>;
export const Granted = v.object({
  ...Delegation.entries,
  /** The delegations that were revoked in its favour, if there were any. */
  replaces: v.optional(v.array(v.string())),
});

export const Revocation = v.object({
  target_type: oneOf(["agent", "delegation", "data_source"]),
  target_id: Id,
  revoked_by: v.nullish(text()),
  reason: v.nullish(text()),
});
export const Revoked = v.object({
  revocation_id: v.string(),
  target_type: v.string(),
  target_id: v.string(),
  cascade_count: v.number(),
});
