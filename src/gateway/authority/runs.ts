import { remaining } from "../../policy/authority/budget.ts";
import { type Chain, findFault } from "../../policy/authority/chain.ts";
import { limitToMicros, toDecimal } from "../../policy/authority/money.ts";
import type { Terms } from "../../policy/authority/narrow.ts";
import { uncovered } from "../../policy/authority/scope.ts";
import { repositories } from "../../store/schema/repositories.ts";
import { services } from "../../store/schema/services.ts";
import type { DelegationRow } from "../../store/schema/tables.ts";
import { BY, type Need } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import { gitScope } from "../../wire/repositories.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { isModelKind, type Service } from "../../wire/services.ts";
import { type Call, change } from "../change.ts";
import { servedFor } from "../resources/resource.ts";
import { frozenError, isFrozen } from "../tenants/freeze.ts";
import { activeAgent } from "./agents.ts";
import { inForce, isRun, liveChains, namedChain } from "./chains.ts";
import { insertDelegation, newRow } from "./delegate.ts";
import { presentDelegation } from "./delegations.ts";
import { countAgainstLimits } from "./limits.ts";
import { revokeBecause } from "./revoke.ts";
import { findSource, rejected } from "./source.ts";

type Listed = Pick<Service, "name" | "kind" | "upstream">;

/** Ended runs share one key, so that none hides a revoked delegation with the same scopes. */
const SCOPE_KEY = "run";

const scopeOfService = ({ name, kind }: Listed): string =>
  `${isModelKind(kind) ? "models" : "service"}:${name}`;

const covers = ([{ delegation }]: Chain, scopes: string[]): boolean =>
  uncovered(delegation.scope, scopes).length === 0;

const roomIn = (chain: Chain, now: number): number =>
  Math.min(...chain.map(({ delegation }) => remaining(delegation, now)));

function knownRun(transaction: Transaction, agentId: string | null, id: string): DelegationRow {
  const run = transaction.one(BY.delegation, id);
  if (run?.child_agent_id === agentId && isRun(run)) return run;
  throw new ApiError("DELEGATION_NOT_FOUND", `Agent "${agentId}" has no run with that id`);
}

/**
 * What a decision in a run chooses from. The agent's other delegations serve only for scopes that
 * the run lacks, only while the run lasts, and only for what costs nothing.
 */
export function chainsOfRun(
  transaction: Transaction,
  agentId: string,
  runId: string,
  scopes: string[],
): Chain[] {
  const own = namedChain(transaction, knownRun(transaction, agentId, runId).id);
  if (covers(own, scopes) || findFault(own, scopes, transaction.now)) return [own];
  return [...liveChains(transaction, agentId)].map(([acting, ...above]) => [
    { ...acting, delegation: { ...acting.delegation, spend_limit: 0 } },
    ...above,
  ]);
}

/** The delegation that pays for the run's own provider, or else for any model or service. */
function choosePayer(held: Chain[], all: Listed[], provider: unknown, now: number): Chain {
  const richestFirst = held.toSorted((one, other) => roomIn(other, now) - roomIn(one, now) || 0);
  const wanted = [
    ...all.filter(({ kind }) => kind === provider),
    ...all.filter(({ kind }) => isModelKind(kind)),
    ...all,
  ];
  for (const service of wanted) {
    const payer = richestFirst.find((chain) => covers(chain, [scopeOfService(service)]));
    if (payer) return payer;
  }
  if (held[0]) return held[0];
  throw rejected('this agent holds no delegation. An admin grants one with "gatehouse delegate".');
}

function termsUnder(payer: Chain, input: Input<"startRun">, now: number): Terms {
  const [{ delegation: parent }] = payer;
  const asked = input.spend_limit == null ? Infinity : limitToMicros(input.spend_limit);
  const limit = Math.min(roomIn(payer, now), asked);
  return {
    scope: parent.scope,
    spend_limit: Number.isFinite(limit) ? limit : null,
    max_depth: parent.max_depth,
    expires_at: Math.min(now + 1000 * input.ttl_seconds, parent.expires_at ?? Infinity),
    human: null,
  };
}

function readResources(call: Call) {
  const { query } = call.store;
  return Promise.all([
    query
      .select({ name: services.name, kind: services.kind, upstream: services.upstream })
      .from(services)
      .where(servedFor(services, call))
      .orderBy(services.name),
    query
      .select({ repository: repositories.repository, upstream: repositories.upstream })
      .from(repositories)
      .where(servedFor(repositories, call)),
  ]);
}

export async function startRun(call: Call, input: Input<"startRun">): Promise<Output<"startRun">> {
  const agentId = call.caller.agent_id as string;
  const [allServices, allRepositories] = await readResources(call);
  const needs: Need[] = [
    [BY.agent, agentId],
    [BY.delegatee, agentId],
    [BY.givenByAgent, agentId],
  ];
  return change(call, needs, (transaction) => {
    const { now } = transaction;
    if (isFrozen(transaction)) throw frozenError();
    if (activeAgent(transaction, agentId).status === "suspended") {
      throw rejected(`the agent "${agentId}" is suspended.`);
    }
    const held = [...liveChains(transaction, agentId)].filter((one) => !findFault(one, [], now));
    const payer = choosePayer(held, allServices, input.provider, now);
    const terms = termsUnder(payer, input, now);
    const parties = {
      parent_agent_id: agentId,
      child_agent_id: agentId,
      parent_delegation_id: payer[0].delegation.id,
    };
    const source = findSource(transaction, parties, terms, 0);
    const row = {
      ...newRow(transaction, parties, terms, source, call.caller.id),
      scope_key: SCOPE_KEY,
    };
    countAgainstLimits(transaction, row, inForce(transaction, agentId));
    const [delegation, granted] = insertDelegation(transaction, row, terms.scope);
    transaction.append("delegation.granted", { ...granted, scope: terms.scope });

    const holds = (scope: string): boolean => held.some((chain) => covers(chain, [scope]));
    return {
      delegation,
      services: allServices
        .filter((service) => holds(scopeOfService(service)))
        .map((service) => ({ ...service, in_budget: covers(payer, [scopeOfService(service)]) })),
      repositories: allRepositories.filter(({ repository }) => holds(gitScope("read", repository))),
    };
  });
}

/** It may be called again, to learn what calls that were under way have come to. */
export function endRun(call: Call, { id }: Input<"endRun">): Promise<Output<"endRun">> {
  const end = (transaction: Transaction): Output<"endRun"> => {
    const run = knownRun(transaction, call.caller.agent_id, id);
    revokeBecause(transaction, run, "The run ended");
    const { spend_limit, spend_used } = presentDelegation(run, [], transaction.now);
    return { spend_limit, spend_used, spend_reserved: toDecimal(run.spend_reserved) };
  };
  return change(call, [[BY.delegation, id]], end, { isUrgent: true });
}
