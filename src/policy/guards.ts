/** What a delegation alone is not enough for. */
import type { AgentType } from "../wire/authority.ts";

export const HIGH_RISK_SCOPES: readonly string[] = [
  "admin:delete",
  "admin:write",
  "revocation:execute",
  "revocation:bump_epoch",
  "revocation:panic_freeze",
  "commerce:send",
  "wallet:transfer",
  "key:rotate_root",
  "evidence:delete",
];

export const GUARDED_ACTIONS = /^(git\.|mcp:|tool:)/i;

export const FORBIDDEN_SCOPES: Record<AgentType, readonly string[]> = {
  general: [],
  executor: [],
  explorer: ["admin:delete", "admin:write", "commerce:send"],
  planner: ["admin:delete", "commerce:send"],
  reviewer: ["admin:delete", "admin:write"],
  monitor: ["admin:delete", "admin:write", "commerce:send", "data:write"],
};
