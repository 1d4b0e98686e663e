/** Gateways to put under load. */
import { serve } from "../support/serve.ts";
import { newTenant } from "../support/tenant.ts";
import { REQUEST } from "./peers.ts";

/** A tenant whose agent `c` ends a chain of delegations, each with a budget. */
export async function tenantWithChain(site, links = 3) {
  const tenant = await newTenant(site);
  const between = Array.from({ length: links - 3 }, (_, n) => `between-${n}`);
  for (const agent_id of between) await tenant.admin.createAgent({ agent_id, public_key: "k" });
  const agents = ["root", "a", ...between, "b", "c"];
  for (const [at, child] of agents.slice(1).entries()) {
    await tenant.grant(agents[at], child, { spend_limit: 1e9, max_depth: links });
  }
  return { ...tenant, apiKey: (await tenant.withRole("gate")).key.api_key };
}

/** Gives a running gateway the chain, and describes the request that uses it. */
export async function targetOn(name: string, site, pid: number, links = 3) {
  const tenant = await tenantWithChain(site, links);
  const [url, requests] = [
    `${site.url}/api/v1/evaluate`,
    [{ body: REQUEST, apiKey: tenant.apiKey }],
  ];
  return { ...tenant, site, name, url, requests, expected: '"code":"PERMITTED"', pid };
}

export async function startGatehouse(running, name: string, program, { env = {}, links = 3 } = {}) {
  // Each request is logged, as by default; the lines go to a file.
  const logged = ["sh", "-c", 'exec "$@" 2>requests.log', "sh", ...program];
  const server = running.use(await serve({ program: logged, env }));
  return targetOn(name, server, server.child.pid, links);
}
