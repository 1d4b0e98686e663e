import { readAll } from "../../kit/connect.ts";
import type { Path } from "../../kit/yaml-file.ts";
import type { Plan } from "./plan.ts";

/** The tenant's agents, as they will be after the run. */
export interface Agents {
  isRoot(id: string): boolean;
  /** Whether something at this path can be given to the agent. If not, the plan says why. */
  canUse(path: Path, id: string): boolean;
}

export async function planAgents(plan: Plan): Promise<Agents> {
  const { client, file } = plan.context;
  const all = await readAll(client.listAgents, (page) => page.agents);
  const existing = new Map(all.map((agent) => [agent.agent_id, agent]));
  const wanted = new Map(file.agents.map((agent) => [agent.id, agent]));

  for (const { agent_id: target_id, status } of all) {
    if (status === "revoked") continue;
    const revocation = {
      target_type: "agent",
      target_id,
      reason: "No longer in the file",
    } as const;
    plan.exists(
      `agent ${target_id}`,
      () => client.revoke(revocation),
      ", for good, and its delegations",
    );
  }
  for (const [at, { id: agent_id, root, name, type }] of file.agents.entries()) {
    const [path, item, old] = [["agents", at], `agent ${agent_id}`, existing.get(agent_id)];
    plan.list(path, item);
    if (old?.status === "revoked") {
      plan.warn(path, `${item} is revoked, which is final. Take it out, or give it another id`);
      continue;
    }
    if (!old) {
      const agent = { agent_id, name, agent_type: type, public_key: "none" };
      plan.steps.push({ sign: "+", text: item, path, run: () => client.createAgent(agent) });
    } else if (old.agent_type !== type) {
      plan.fault([...path, "type"], `is ${old.agent_type} for this agent, and cannot change`);
    } else if (name !== undefined && name !== old.name) {
      plan.warn(path, `${item} keeps its name, which cannot change`);
    }
    if (root && !old?.is_root) {
      const run = () => client.designateRoot({ agent_id });
      plan.steps.push({ sign: "+", text: `root ${agent_id}`, path, run });
    } else if (!root && old?.is_root) {
      plan.fault(
        [...path, "root"],
        "is true for this agent. Say so, or revoke it and use another id",
      );
    }
  }

  return {
    isRoot: (id) => wanted.get(id)?.root ?? existing.get(id)?.is_root ?? false,
    canUse(path, id) {
      if (existing.get(id)?.status === "revoked") {
        plan.warn(path, `this is skipped, since the agent ${id} is revoked`);
        return false;
      }
      if (wanted.has(id) || (existing.has(id) && !plan.isDropped(`agent ${id}`))) return true;
      plan.fault(path, `names "${id}", which is not under agents`);
      return false;
    },
  };
}
