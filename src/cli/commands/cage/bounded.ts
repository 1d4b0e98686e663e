/** Joins a run that has `--budget` or `--seal` to its gateway, and saves its signed record. */
import { createWriteStream, existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { GatehouseError, messageOf } from "../../../base/errors.ts";
import { shellWord } from "../../../base/text.ts";
import { findAgent } from "../../../cage/agents/known.ts";
import type { Enclosure } from "../../../cage/enclosure.ts";
import { hideOwnMemory } from "../../../cage/process/libc.ts";
import type { Report } from "../../../cage/report.ts";
import { ACCOUNTS } from "../../../cage/seal/agents.ts";
import { openBounds } from "../../../cage/seal/bounds.ts";
import { type GatewayAccess, startRun } from "../../../cage/seal/gateway.ts";
import { type Preparation, prepareSeal } from "../../../cage/seal/seal.ts";
import type { Session } from "../../../cage/session.ts";
import { makePrivateDirectory, type Workspace } from "../../../cage/state/workspace.ts";
import { createClient } from "../../../client/index.ts";
import type { HostPattern } from "../../../protect/hosts.ts";
import type { Host } from "../../../server/local/host.ts";
import { selfCommand } from "../../kit/self.ts";
import { urlOf } from "../../kit/url.ts";
import { anchorOf } from "./anchor.ts";
import { boundsStartLines, guessedPriceLines } from "./bounds-summary.ts";
import type { OwnGateway } from "./own-gateway.ts";

export interface BoundsOptions {
  budget?: number;
  seal?: boolean;
  allowHost?: HostPattern[];
}

export interface BoundedRun extends AsyncDisposable {
  enclosure: Enclosure;
  startLines(): string[];
  /** Gives lines for the user. Whatever happens here, the run's verdict stands. */
  saveRecord(report: Report): Promise<string[]>;
}

const TIMEOUT_MS = 5000;

function needsAgentKey(cause: string): GatehouseError {
  const message = `${cause} Set GATEHOUSE_AGENT_KEY to an agent's key, or unset GATEHOUSE_URL to give the run a gateway of its own.`;
  return new GatehouseError("API_KEY_MISSING", message);
}

/** Half a setting counts, so that a lost variable does not switch a team's rules off. */
function teamsGateway(): GatewayAccess | undefined {
  const { GATEHOUSE_URL, GATEHOUSE_AGENT_KEY, GATEHOUSE_API_KEY } = process.env;
  if (!GATEHOUSE_URL && !GATEHOUSE_AGENT_KEY) return undefined;
  const agentKey = (GATEHOUSE_AGENT_KEY || GATEHOUSE_API_KEY)?.trim();
  if (!agentKey) throw needsAgentKey("GATEHOUSE_URL is set, and no key is.");
  return { url: urlOf({}), agentKey, isTeams: true, fetch };
}

export async function openBoundedRun(
  workspace: Workspace,
  session: Session,
  words: string[],
  { budget, seal, allowHost = [] }: BoundsOptions,
  host: Host,
): Promise<BoundedRun> {
  hideOwnMemory();
  await using undo = new AsyncDisposableStack();
  const [directory, teams, agent] = [dirname(session.record.log), teamsGateway(), findAgent(words)];
  // A run that never starts leaves nothing to be listed.
  undo.defer(() => {
    if (!existsSync(session.record.log)) rmSync(directory, { recursive: true, force: true });
  });
  const openOwn = async (): Promise<OwnGateway> => {
    const { openOwnGateway } = await import("./own-gateway.ts");
    const log = (line: object): void => session.record.event("gateway_error", line);
    return undo.use(await openOwnGateway(host, directory, log));
  };
  const prepare = async (): Promise<Preparation> =>
    undo.use(await prepareSeal(workspace, selfCommand()));
  const opening = [seal ? prepare() : undefined, teams ? undefined : openOwn()] as const;
  // Both must settle before either can throw, so that whichever succeeded is disposed of.
  await Promise.allSettled(opening);
  const [preparation, own] = [await opening[0], await opening[1]];
  const access = teams ?? (own as OwnGateway).access;
  const provider = agent && ACCOUNTS[agent.name].provider;
  const run = await startRun(access, { spend_limit: budget, provider }).catch((error) => {
    throw error?.code === "FORBIDDEN" ? needsAgentKey("The key is no agent's key.") : error;
  });
  undo.defer(async () => void (await run.end().catch(() => {})));

  const { url, agentKey: apiKey, fetch } = access;
  const client = createClient({ url, apiKey, fetch, timeoutMs: TIMEOUT_MS });
  const record = {
    file: join(directory, own ? "ledger.jsonl" : "anchor.json"),
    keys: join(directory, "jwks.json"),
  };
  const save = (path: string, value: object): void =>
    writeFileSync(path, `${JSON.stringify(value)}\n`, { mode: 0o600 });
  const named = [...(session.config?.allowHosts ?? []), ...allowHost];
  const bounds = undo.use(
    await openBounds({ session, run, agent, budget, preparation, named, record }),
  );

  async function saveRecord(report: Report): Promise<string[]> {
    try {
      makePrivateDirectory(directory);
      save(join(directory, "anchor.json"), await client.anchor(anchorOf(report)));
      save(record.keys, await client.jwks());
      const guessed = own && report.spend?.spent ? guessedPriceLines(await own.admin.spend()) : [];
      if (own) {
        await pipeline(
          await own.admin.exportLedger(),
          createWriteStream(record.file, { mode: 0o600 }),
        );
        own.discardDatabase();
      }
      const verify = `gatehouse verify ${shellWord(record.file)} --keys ${shellWord(record.keys)}`;
      return [...guessed, `  Check the signed record with: ${verify}`];
    } catch (error) {
      return [`cage: the run's signed record was not saved. ${messageOf(error)}`];
    }
  }

  const kept = undo.move();
  return {
    enclosure: bounds,
    startLines: () => boundsStartLines(bounds, run, budget, named),
    saveRecord,
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}
