/** What callers do during a storm, and the record of what they were told. */
import { REFUND, refundDesk } from "../support/approvals.ts";
import { clientOf, READ, times } from "../support/tenant.ts";
import { randomOf } from "./faults.ts";

const CALLERS = 16;
const BUDGET = 60;

export async function prepare(site) {
  const tenant = await refundDesk(site, { approvals: 1 });
  await tenant.grant("root", "a", { spend_limit: 1e6 });
  await tenant.grant("a", "b", { spend_limit: BUDGET });
  await tenant.grant("a", "c", { spend_limit: 1e6 });
  const history = { answers: [], checkpoints: [], afterRevocation: [], done: {} };
  return { ...tenant, history, reviewerKey: (await tenant.reviewer("reviewer")).key.api_key };
}

/** Each story is one caller's business. Every request has a target of its own, unless it is meant to repeat. */
const STORIES = {
  async spend({ once, action, random }) {
    await once("evaluate", action({ agent_id: "b", estimated_cost: 1 + Math.floor(3 * random()) }));
  },
  async "retry with a key"({ insist, action }) {
    const request = action();
    await times(2, () => insist("evaluate", request, { idempotencyKey: request.action_target }));
  },
  async "redeem at once"({ once, action }) {
    const request = action();
    const { evaluation_id } = (await once("evaluate", request)) ?? {};
    if (evaluation_id) await times(3, () => once("redeem", { ...request, evaluation_id }));
  },
  async "use an approval at once"({ once, insist, action, tenant }) {
    const request = action(REFUND);
    request.action_target = `repeated ${crypto.randomUUID()}`;
    const { approval } = await insist("evaluate", request);
    if (!approval) return;
    await insist("approve", { id: approval.id }, { apiKey: tenant.reviewerKey });
    await times(3, () => once("evaluate", request));
  },
  async "revoke a delegation"({ once, insist, action, tenant }) {
    const scope = `scope-${crypto.randomUUID()}`;
    const { id } = await insist("delegate", {
      parent_agent_id: "root",
      child_agent_id: "c",
      scope,
    });
    const use = () =>
      once("evaluate", action({ scope_required: scope, delegation_id: id, estimated_cost: 0 }));
    const during = times(3, use);
    await insist("revoke", { target_type: "delegation", target_id: id });
    tenant.history.afterRevocation.push(...(await times(3, use)));
    await during;
  },
  async "revoke a key"({ once, insist, action, tenant }) {
    const { id, api_key: apiKey } = await insist("createKey", { role: "gate" });
    const use = () => once("evaluate", action(), { apiKey });
    await times(3, use);
    await insist("revokeKey", { id });
    tenant.history.afterRevocation.push(...(await times(3, use)));
  },
  async "keep a checkpoint"({ insist, tenant }) {
    tenant.history.checkpoints.push((await insist("checkpoint")).checkpoint);
  },
};

function callerOf(cluster, tenant, random) {
  /** The answer, the refusal, or null where the caller cannot know what became of its request. */
  async function once(route: string, input = {}, { apiKey = tenant.api_key, ...options } = {}) {
    const sites = cluster.sites();
    const client = clientOf(sites[Math.floor(random() * sites.length)], apiKey);
    try {
      const answer = await client[route](input, options);
      tenant.history.answers.push({ route, ...answer });
      return answer;
    } catch (error) {
      if (error.code === "UNREACHABLE" || error.status === 503) return null;
      if ([401, 409, 429].includes(error.status)) return { refused: error.code };
      throw error;
    }
  }
  async function insist(...call) {
    for (let tries = 0; tries < 100; tries++) {
      const answer = await once(...call);
      if (answer) return answer;
    }
    throw new Error(`No instance answers ${call[0]}`);
  }
  const action = (fields = {}) => ({
    ...READ,
    agent_id: "c",
    estimated_cost: 1,
    action_target: crypto.randomUUID(),
    ...fields,
  });
  return { once, insist, action, random, tenant };
}

export function work(cluster, tenant, seed: number, isOver: () => boolean) {
  const names = Object.keys(STORIES);
  const { done } = tenant.history;
  return times(CALLERS, async (index) => {
    const caller = callerOf(cluster, tenant, randomOf(`${seed} caller ${index}`));
    for (let name = names[index % names.length]; !isOver(); ) {
      await STORIES[name](caller);
      done[name] = (done[name] ?? 0) + 1;
      name = names[Math.floor(caller.random() * names.length)];
    }
  });
}
