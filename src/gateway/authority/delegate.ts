/** Grants a delegation: a root's own, or a narrower part of one that the grantor holds. */
import { charge } from "../../policy/authority/budget.ts";
import type { Chain } from "../../policy/authority/chain.ts";
import { limitToMicros, type Micros } from "../../policy/authority/money.ts";
import { inherit, type Terms } from "../../policy/authority/narrow.ts";
import { sha256Hex } from "../../proof/bytes.ts";
import { type AgentRow, type DelegationRow, NEVER } from "../../store/schema/tables.ts";
import { BY, type Need, TABLES } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import type { Delegation } from "../../wire/authority.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { checkActsFor } from "../caller.ts";
import { type Call, change } from "../change.ts";
import { frozenError, isFrozen } from "../tenants/freeze.ts";
import { checkNotBarred } from "../tenants/members.ts";
import { activeAgent } from "./agents.ts";
import { heldBy, inForce } from "./chains.ts";
import { presentDelegation } from "./delegations.ts";
import { countAgainstLimits, weightOf } from "./limits.ts";
import { findOverlapping, overlapError, spentBy } from "./overlap.ts";
import { findPredecessor, retire } from "./replace.ts";
import { findSource, rejected } from "./source.ts";

type Request = Input<"delegate">;

function termsOf(input: Request, now: number): Terms {
  const { spend_limit = null, max_depth, human = null } = input;
  const expires_at = input.expires_at ? Date.parse(input.expires_at) : null;
  if (expires_at !== null && expires_at <= now) throw invalidField("expires_at", "is in the past");
  if (input.spend_period && spend_limit === null) {
    throw invalidField("spend_period", "needs a spend_limit");
  }
  return {
    scope: [...new Set(input.scope)],
    spend_limit: spend_limit === null ? null : limitToMicros(spend_limit),
    max_depth,
    expires_at,
    human,
  };
}

function findParties(transaction: Transaction, input: Request): [AgentRow, AgentRow] {
  const { parent_agent_id, child_agent_id } = input;
  if (!transaction.one(BY.agent, child_agent_id)) {
    throw new ApiError("AGENT_NOT_FOUND", `Agent "${child_agent_id}" not found in this tenant`);
  }
  const grantor = transaction.one(BY.agent, parent_agent_id);
  if (!grantor) {
    const message = `Parent agent "${parent_agent_id}" not found in this tenant`;
    throw new ApiError("AGENT_NOT_FOUND", message);
  }
  if (grantor.status === "suspended" || grantor.status === "revoked") {
    throw rejected(
      `the granting agent "${parent_agent_id}" is not active (status: ${grantor.status}).`,
    );
  }
  if (parent_agent_id === child_agent_id) {
    throw invalidField("child_agent_id", "must differ from parent_agent_id");
  }
  return [grantor, activeAgent(transaction, child_agent_id)];
}

function checkAgentMayGrant(transaction: Transaction, input: Request, involvesRoot: boolean): void {
  if (isFrozen(transaction)) throw frozenError();
  if (involvesRoot) {
    throw rejected("an agent key grants neither as a root nor to one. Use an admin key.");
  }
  if (input.on_overlap === "replace" || input.replaces) {
    throw rejected("replacing a delegation revokes it, which takes an admin key.");
  }
  if (input.name) throw rejected("only an admin key names a delegation.");
}

export function newRow(
  transaction: Transaction,
  input: Pick<Request, "parent_agent_id" | "child_agent_id" | "spend_period" | "name">,
  terms: Terms,
  source: Chain | null,
  key_id: string | null,
): DelegationRow {
  const parent = source?.[0].delegation;
  const { scope, ...limits } = parent ? inherit(terms, parent) : terms;
  // Otherwise a key that expires could leave its authority behind with another agent.
  const keyEnds = (key_id && transaction.one(BY.key, key_id)?.expires_at) || NEVER;
  if (keyEnds < (limits.expires_at ?? NEVER)) limits.expires_at = keyEnds;
  const depth = parent ? parent.depth + 1 : 0;
  return {
    tenant_id: transaction.tenantId,
    ...transaction.next,
    ...limits,
    parent_agent_id: input.parent_agent_id,
    child_agent_id: input.child_agent_id,
    parent_delegation_id: parent?.id ?? null,
    depth,
    name: input.name ?? null,
    spend_period: input.spend_period ?? null,
    period_start: 0,
    spend_used: 0,
    spend_overrun: 0,
    other_periods: [],
    spend_reserved: 0,
    announced: null,
    reserved_until: 0,
    created_at: transaction.now,
    revoked_at: null,
    key_id,
    standing: "granted",
    ends_at: limits.expires_at ?? NEVER,
    weight: weightOf(scope, depth),
    scope_key: sha256Hex(scope.join()).slice(0, 32),
  };
}

/** Stores a new delegation. It gives that as the API shows it, and as its entry records it. */
export function insertDelegation(
  transaction: Transaction,
  row: DelegationRow,
  scope: readonly string[],
): [shown: Delegation, claims: Partial<Delegation>] {
  transaction.insert(TABLES.delegations, row);
  transaction.insert(TABLES.scopes, { id: row.id, scope: [...scope] });
  const shown = presentDelegation(row, scope, transaction.now);
  const { spend_used, resets_at, status, created_at, revoked_at, ...claims } = shown;
  return [shown, claims];
}

/** Spend that is carried over is recorded in full, even above the new limit. */
function withSpend(row: DelegationRow, spent: Micros): DelegationRow {
  if (spent === 0) return row;
  const charged = charge(row, spent, row.created_at);
  const above = charged.spend_used - (row.spend_limit ?? charged.spend_used);
  return { ...charged, spend_overrun: Math.max(0, above) };
}

export function delegate(call: Call, input: Request): Promise<Output<"delegate">> {
  const { parent_agent_id, child_agent_id } = input;
  const on_overlap = input.on_overlap ?? "add";
  const byAgent = call.caller.role === "agent";
  const needs = [parent_agent_id, child_agent_id].flatMap((id): Need[] => [
    [BY.agent, id],
    [BY.delegatee, id],
  ]);
  if (byAgent) needs.push([BY.givenByAgent, parent_agent_id]);

  return change(call, needs, (transaction) => {
    const { now } = transaction;
    checkActsFor(call.caller, parent_agent_id);
    const terms = termsOf(input, now);
    checkNotBarred(transaction.tenant, "human", terms.human);
    const [grantor, child] = findParties(transaction, input);
    const asRoot = grantor.is_root && !input.parent_delegation_id;
    if (byAgent) checkAgentMayGrant(transaction, input, asRoot || child.is_root);

    const predecessor = findPredecessor(transaction, input);
    const held = heldBy(transaction, child_agent_id).filter(({ id }) => id !== predecessor?.id);
    const overlapping = on_overlap === "add" ? [] : findOverlapping(transaction, held, terms);
    const replaced = on_overlap === "replace" ? overlapping : predecessor ? [predecessor] : [];
    if (
      input.name &&
      held.some((other) => other.name === input.name && !replaced.includes(other))
    ) {
      throw rejected(`agent "${child_agent_id}" already holds a delegation named "${input.name}".`);
    }
    const spent = spentBy(replaced, now);
    // A successor may keep its predecessor's limit, however much of the parent's is spent by now.
    const counted = Math.max(spent, predecessor?.spend_limit ?? 0);
    const source = asRoot ? null : findSource(transaction, input, terms, counted);
    if (on_overlap === "refuse" && overlapping[0]) {
      throw overlapError(transaction, overlapping, byAgent);
    }
    if (source?.some(({ delegation }) => replaced.some(({ id }) => id === delegation.id))) {
      throw rejected("it would replace a delegation that it is itself passed on from.");
    }
    const keyId = byAgent ? call.caller.id : null;
    const row = withSpend(newRow(transaction, input, terms, source, keyId), spent);
    const kept = inForce(transaction, child_agent_id).filter((other) => !replaced.includes(other));
    countAgainstLimits(transaction, row, kept);

    if (child.is_root) transaction.update(TABLES.agents, { ...child, is_root: false });
    const [shown, granted] = insertDelegation(transaction, row, terms.scope);
    const replaces = replaced[0] && replaced.map(({ id }) => id);
    transaction.append("delegation.granted", {
      ...granted,
      scope: terms.scope,
      ends_root: child.is_root || undefined,
      replaces,
      spend_carried: replaces && shown.spend_used,
    });
    retire(transaction, replaced, row);
    return { ...shown, replaces };
  });
}
