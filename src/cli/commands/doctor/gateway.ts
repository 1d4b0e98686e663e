import { messageOf } from "../../../base/errors.ts";
import { createClient } from "../../../client/index.ts";
import { type Connection, workloadTenant } from "../../kit/connect.ts";
import { urlOf } from "../../kit/url.ts";
import { withWorkloadKey } from "../../kit/workload-key.ts";
import { broken, type Finding, off, ok } from "./finding.ts";

const TIMEOUT_MS = 5000;
const NEW_KEY =
  'Have an admin run "gatehouse keys create agent --agent ID", and put that key in GATEHOUSE_API_KEY.';

/** A cage hands on `GATEHOUSE_AGENT_KEY`, so where that is set it is the one that agents get. */
export const agentsKey = (): string | undefined =>
  process.env.GATEHOUSE_AGENT_KEY || process.env.GATEHOUSE_API_KEY || undefined;

const isSet = ({ url }: Connection): boolean =>
  !!(url || process.env.GATEHOUSE_URL || agentsKey() || workloadTenant());

export async function checkGateway(options: Connection): Promise<Finding> {
  if (!isSet(options)) {
    return off(
      "None is set, so nothing asks people or keeps a ledger.",
      'Run "gatehouse serve", and set GATEHOUSE_URL.',
    );
  }
  const url = urlOf(options);
  try {
    const client = createClient({ url, timeoutMs: TIMEOUT_MS });
    const { version } = await client.health();
    return ok(`${url} answers, as version ${version}.`);
  } catch (error) {
    return broken(messageOf(error), 'Start it with "gatehouse serve", or correct GATEHOUSE_URL.');
  }
}

/** Asks, as a dry run, whether the key's agent may read a file. */
export async function checkKey(options: Connection, gateway: Finding): Promise<Finding> {
  if (gateway.status !== "ok")
    return off("Not tried, since no gateway answers.", "See to the gateway first.");
  const [url, apiKey, tenant] = [urlOf(options), agentsKey(), workloadTenant()];
  if (!apiKey && !tenant)
    return broken("GATEHOUSE_API_KEY is not set, so a hook denies every call.", NEW_KEY);
  // A CI job has no key of its own, and exchanges its token for one, as its hook does.
  const fetch = !apiKey && tenant ? withWorkloadKey(url, tenant) : undefined;
  const client = createClient({ url, apiKey, fetch, timeoutMs: TIMEOUT_MS });
  const key = await client.whoami().catch(messageOf);
  if (typeof key === "string") return broken(key, NEW_KEY);
  const { role, agent_id } = key;
  if (!agent_id) {
    return broken(
      `Its role is ${role}. An agent that is started from here inherits it, and is no agent to the gateway.`,
      NEW_KEY,
    );
  }
  const action = { agent_id, action_type: "tool:Read", scope_required: "tool:Read" };
  const { code, reason, hint, mode } = await client.evaluate({
    ...action,
    action_args: { file_path: "README.md" },
    dry_run: true,
  });
  if (code === "FROZEN")
    return broken(
      "The tenant is frozen, so every call is denied.",
      'Have an admin run "gatehouse unfreeze".',
    );
  if (code === "DRY_RUN" || code === "REQUIRE_APPROVAL")
    return ok(`It is the key of the agent ${agent_id}, in the mode ${mode}.`);
  const delegate = `Have an admin run "gatehouse delegate owner ${agent_id} --scope tool --human EMAIL".`;
  const lacksScope = code === "NO_DELEGATION" || code === "SCOPE_NOT_GRANTED";
  return broken(
    `A hook's call to read a file would be denied: ${reason}`,
    (!lacksScope && hint) || delegate,
  );
}
