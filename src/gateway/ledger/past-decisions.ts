/** Puts past decisions together again, from their entries and from what else was kept of them. */
import type { Observed } from "../../policy/observed.ts";
import type { Details, PastDecision } from "../../policy/replay.ts";
import type { Store } from "../../store/store.ts";
import type { AgentType } from "../../wire/authority.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Policy } from "../../wire/rules.ts";
import type { DecisionEntry } from "../actions/decision-entry.ts";
import { keptArgumentsPurpose } from "../actions/kept-arguments.ts";

const WANTED = "IN (SELECT value FROM json_each(?2))";

/** Each query gives a key and a value. The first four never change, so a replay reads them once. */
const QUERIES = {
  policy: `SELECT version, document FROM policies WHERE tenant_id = ?1 AND version ${WANTED}`,
  agentType: `SELECT agent_id, agent_type FROM agents WHERE tenant_id = ?1 AND agent_id ${WANTED}`,
  grantor: `SELECT id, parent_agent_id FROM delegations WHERE tenant_id = ?1 AND id ${WANTED}`,
  scopes: `SELECT id, scope FROM delegation_scopes WHERE tenant_id = ?1 AND id ${WANTED}`,
  kept: `SELECT seq, sealed FROM kept_arguments WHERE tenant_id = ?1 AND seq ${WANTED}`,
  shown: `SELECT id, args FROM exhibits WHERE tenant_id = ?1 AND id ${WANTED}
    AND length(CAST(args AS BLOB)) <= ${LIMITS.keptArgumentsBytes}`,
};
type Query = keyof typeof QUERIES;

const NO_RULES: Policy = { rules: [] };

/** What a door saw of git, as far as the entry tells. Its scope names the repository. */
function observedOf({
  via_broker,
  scope_requested_json,
  refs,
}: DecisionEntry): Observed | undefined {
  if (!via_broker) return undefined;
  const [door, , ...names]: string[] = JSON.parse(scope_requested_json)[0].split(":");
  if (door !== "git" && door !== "forge") return {};
  const repository = names.join("/");
  return { git: (refs ?? [{}]).map((ref) => ({ ...ref, repository })) };
}

function lacksPaths({ refs = [] }: DecisionEntry): boolean {
  return refs.some(
    ({ paths, path_count }) => paths !== null && (!paths || paths.length !== path_count),
  );
}

export class PastDecisions {
  readonly #store: Store;
  readonly #tenantId: string;
  readonly #found = new Map<string, unknown>();

  constructor(store: Store, tenantId: string) {
    this.#store = store;
    this.#tenantId = tenantId;
  }

  async read(entries: DecisionEntry[]): Promise<PastDecision[]> {
    await this.#load({
      policy: entries.map((entry) => entry.policy_version),
      agentType: entries.map((entry) => entry.agent_id),
      grantor: entries.flatMap((entry) => entry.chain),
      scopes: entries.map((entry) => entry.delegation_id),
      kept: entries.map((entry) => entry.seq),
      shown: entries.map((entry) => entry.approval_id),
    });
    return Promise.all(entries.map((entry) => this.#assemble(entry)));
  }

  #get<Value>(query: Query, key: unknown): Value | undefined {
    return this.#found.get(`${query} ${key}`) as Value | undefined;
  }

  async #load(wanted: Record<Query, unknown[]>): Promise<void> {
    for (const key of this.#found.keys()) if (/^(kept|shown) /.test(key)) this.#found.delete(key);
    const queries = Object.keys(QUERIES) as Query[];
    const all = await this.#store.read(
      queries.map((query) => {
        const keys = wanted[query].filter((key) => key && !this.#get(query, key));
        return { sql: QUERIES[query], args: [this.#tenantId, JSON.stringify([...new Set(keys)])] };
      }),
    );
    for (const [at, query] of queries.entries()) {
      const isJson = query === "policy" || query === "scopes" || query === "shown";
      for (const [key, value] of all[at] ?? []) {
        this.#found.set(`${query} ${key}`, isJson ? JSON.parse(`${value}`) : value);
      }
    }
  }

  async #assemble(entry: DecisionEntry): Promise<PastDecision> {
    const { agent_id, seq, approval_id, cost } = entry;
    const sealed = this.#get<string>("kept", seq);
    const purpose = keptArgumentsPurpose(this.#tenantId, seq);
    const kept: Details | undefined =
      sealed && JSON.parse(await this.#store.vault.open(purpose, sealed));
    const shown = this.#get<Details["args"]>("shown", approval_id);
    return {
      request: {
        agent_id,
        action_type: entry.action_type,
        scope_required: JSON.parse(entry.scope_requested_json).join(),
        action_target: entry.target,
        action_args: entry.args_digest ? (kept?.args ?? shown) : {},
        estimated_cost: entry.metered ? cost : (entry.declared_cost ?? cost),
        risk_tier: entry.risk_tier,
      },
      observed: (entry.via_broker && kept?.observed) || observedOf(entry),
      isWhole: kept !== undefined,
      lacksPaths: !kept && lacksPaths(entry),
      agent: {
        agent_id,
        agent_type: this.#get<AgentType>("agentType", agent_id) ?? "general",
        status: "active",
        restricted_scopes: [],
      },
      grantors: entry.chain.flatMap((id) => this.#get<string>("grantor", id) ?? []),
      scopes: this.#get<string[]>("scopes", entry.delegation_id) ?? [],
      policy: this.#get<Policy>("policy", entry.policy_version) ?? NO_RULES,
      code: entry.code,
      reason: entry.reason_code,
      rules: entry.rules ?? [],
      hadApproval: approval_id !== undefined,
      cost,
    };
  }
}
