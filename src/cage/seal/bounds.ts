/** `--budget`, and `--seal` around it: what a run's command is given, and what is then reported. */
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { GatehouseError, messageOf } from "../../base/errors.ts";
import { type HostPattern, spellHost, targetOf } from "../../protect/hosts.ts";
import type { AgentCommand } from "../agents/known.ts";
import type { BoundsReport, Enclosure, HostTraffic } from "../enclosure.ts";
import { type Environment, type Setting, withSettings } from "../git/run.ts";
import type { Session } from "../session.ts";
import { flagsFor, selectGeminiKey, whyUnmetered } from "./agents.ts";
import type { GatewayRun } from "./gateway.ts";
import { answerText, serverFor } from "./http.ts";
import { permissionFlags } from "./permissions.ts";
import { newPlaceholder, providerKeysIn, withPlaceholders } from "./providers.ts";
import { Relay } from "./relay.ts";
import { type Preparation, Seal } from "./seal.ts";
import { blank, gitSecrets } from "./secrets.ts";

export interface BoundsParts {
  session: Session;
  run: GatewayRun;
  agent: AgentCommand | undefined;
  budget: number | undefined;
  /** Set for a sealed run. */
  preparation: Preparation | undefined;
  named: HostPattern[];
  record: BoundsReport["signed_record"];
}

export interface Bounds extends Enclosure, AsyncDisposable {
  /** Why the agent's calls to its model are not counted, if they are not. */
  unmetered: string | undefined;
  seal: Seal | undefined;
  /** The flags that let a sealed agent use its tools with nobody to ask. */
  permissions: string[];
}

/** The keys that sign are hidden in a seal, and git would make no commit without them. */
const SIGNING = /^(commit|tag|push)\.gpgsign$|^tag\.forcesignannotated$/;

/** Without a seal, any program on this machine can connect, so the placeholder is asked for. */
async function listenOnLoopback(relay: Relay): Promise<[Server, origin: string]> {
  let origin = "";
  const server = serverFor(async (request, response) => {
    if (relay.isFromCommand(request))
      return relay.serve(request, response, new URL(request.url ?? "", origin));
    answerText(response, 401, "Gatehouse: use the key that this run's environment holds.");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return [server, origin];
}

function serviceTraffic({ services }: GatewayRun, { calls }: Relay): HostTraffic[] {
  return services.flatMap(({ name, upstream }) => {
    const [counts, target] = [calls.get(name), targetOf(new URL(upstream))];
    return counts && target ? { host: spellHost(target), service: name, ...counts, failed: 0 } : [];
  });
}

export async function openBounds(parts: BoundsParts): Promise<Bounds> {
  const { session, run, agent, budget, preparation, named, record } = parts;
  const unmetered = agent && whyUnmetered(agent, run, process.env, session.tree.root);
  if (unmetered && budget !== undefined) {
    const message = `--budget cannot bound this run. ${unmetered} Have it use an API key, or drop --budget.`;
    throw new GatehouseError("CAGE_BUDGET_UNMETERED", message);
  }
  const placeholder = newPlaceholder();
  const relay = new Relay(run, placeholder);
  const keys = [...providerKeysIn(process.env), ...(run.isTeams ? [run.agentKey] : [])];
  const seal =
    preparation &&
    new Seal(preparation, {
      session,
      run,
      relay,
      named,
      agent: agent && { name: agent.name, signsIn: !!unmetered },
      keys: new Map(keys.map((key) => [key, placeholder])),
    });
  const [server, origin] = seal ? [undefined, seal.origin] : await listenOnLoopback(relay);

  /** In a seal, git sees its remotes' addresses without passwords, so these settings name them that way. */
  function withGitSettings(env: Environment): Environment {
    const blanks = seal ? gitSecrets(session.settings) : new Map();
    const ofTeam = run.isTeams ? [[`${run.url}/git/`, `${origin}/git/`]] : [];
    const settings = [...ofTeam, ...(seal?.remotes ?? [])].map(
      ([from = "", to]): Setting => [`url.${to}.insteadOf`, blank(from, blanks)],
    );
    if (run.isTeams && !seal)
      settings.push([`http.${origin}/.extraHeader`, `Authorization: Bearer ${placeholder}`]);
    const signing = seal ? session.settings.filter(([key]) => SIGNING.test(key)) : [];
    settings.push(...signing.map(([key]): Setting => [key, "false"]));
    const plain = Object.entries(env).map(([name, value = ""]) => [
      name,
      name.startsWith("GIT_CONFIG_") ? blank(value, blanks) : value,
    ]);
    return settings.length > 0
      ? withSettings(Object.fromEntries(plain), settings)
      : Object.fromEntries(plain);
  }

  async function closeExits(): Promise<Awaited<ReturnType<Seal["close"]>> | undefined> {
    server?.close().closeAllConnections();
    return seal?.close();
  }

  const permissions = seal && agent ? permissionFlags(agent, process.env, session.tree.root) : [];
  return {
    unmetered,
    seal,
    permissions,
    agentFlags: [...(agent && !unmetered ? flagsFor(agent, run, origin) : []), ...permissions],
    editSettings: agent?.name === "gemini" && !unmetered ? selectGeminiKey : undefined,
    confine: seal?.confine.bind(seal),
    environment(given) {
      const { GATEHOUSE_API_KEY, ...own } = given;
      const env = withGitSettings({
        ...withPlaceholders(own, run, { relay: origin, placeholder, keys }),
        ...(run.isTeams && { GATEHOUSE_URL: origin, GATEHOUSE_API_KEY: placeholder }),
      });
      return seal?.environment(env) ?? env;
    },
    async close() {
      const { hosts = [], refusals = [] } = (await closeExits()) ?? {};
      const { id, spend_limit, expires_at } = run.delegation;
      const limits: string[] = [];
      const ended = await run.end().catch((error) => {
        limits.push(
          `The run's delegation was not ended, and expires at ${expires_at}. ${messageOf(error)}`,
        );
      });
      const spend = {
        gateway: run.isTeams ? run.url : null,
        delegation: id,
        limit: spend_limit,
        spent: ended ? ended.spend_used : null,
        metered: unmetered
          ? []
          : run.services.filter((one) => one.in_budget).map(({ name }) => name),
        refused_calls: relay.overBudget,
      };
      const all = [...serviceTraffic(run, relay), ...hosts];
      return {
        bounds: { sealed: !!seal, spend, hosts: all, signed_record: record },
        refusals,
        limits,
      };
    },
    [Symbol.asyncDispose]: async () => void (await closeExits()),
  };
}
