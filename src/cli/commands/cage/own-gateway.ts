/** A gateway for one run, inside the cage's process. Its master secret never reaches a disk. */
import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GatehouseError, messageOf } from "../../../base/errors.ts";
import type { GatewayAccess } from "../../../cage/seal/gateway.ts";
import { type OwnService, PROVIDERS, servicesIn } from "../../../cage/seal/providers.ts";
import { makePrivateDirectory } from "../../../cage/state/workspace.ts";
import { type Client, createClient } from "../../../client/index.ts";
import { openGateway } from "../../../gateway/gateway.ts";
import { signup } from "../../../gateway/tenants/signup.ts";
import { createApp } from "../../../server/app.ts";
import type { Host } from "../../../server/local/host.ts";
import { type LogLine, readOptions } from "../../../server/options.ts";

export interface OwnGateway extends Disposable {
  access: GatewayAccess;
  admin: Client;
  /** Call it once the ledger is exported, which makes the database needless. */
  discardDatabase(): void;
}

/** No socket is behind this address. */
const ORIGIN = "http://gateway.invalid";
/** Denials are not rate-limited, since this gateway has no other caller to protect. */
const SETTINGS = { GATEHOUSE_LOG: "errors", GATEHOUSE_RATE_LIMITS: "denials=off" };
const [USER, COMMAND] = ["user", "command"];
const RULES = [
  { id: "models", effect: "allow" as const, action: "model:*", scope: "models" },
  { id: "listed-hosts", effect: "allow" as const, action: "net:connect", when: "args.listed" },
];

async function addService(admin: Client, service: OwnService): Promise<void> {
  await admin.setService({ name: service.kind, ...service }).catch((error) => {
    const { keys, baseUrl } = PROVIDERS[service.kind];
    const message = `Check ${keys[0]} and ${baseUrl}: ${messageOf(error)}`;
    throw new GatehouseError("SETTING_INVALID", message);
  });
}

/** Gives the agent's key. Changes that are sent together share a commit. */
async function setUp(admin: Client, services: OwnService[]): Promise<string> {
  await Promise.all([
    ...[USER, COMMAND].map((agent_id) => admin.createAgent({ agent_id, public_key: "none" })),
    ...services.map((service) => addService(admin, service)),
    admin.setPolicy({ rules: RULES }),
  ]);
  const [{ api_key }] = await Promise.all([
    admin.createKey({ role: "agent", agent_id: COMMAND }),
    admin.designateRoot({ agent_id: USER }),
  ]);
  await admin.delegate({
    parent_agent_id: USER,
    child_agent_id: COMMAND,
    scope: ["models", "net"],
  });
  return api_key;
}

export async function openOwnGateway(
  host: Host,
  directory: string,
  log: (line: LogLine) => void,
): Promise<OwnGateway> {
  const [services, file] = [servicesIn(process.env), join(directory, "gateway.db")];
  makePrivateDirectory(directory);
  writeFileSync(file, "", { mode: 0o600 });
  const database = await host.openDatabaseFile(file);
  const gateway = await openGateway({
    database,
    secret: randomBytes(32).toString("hex"),
    url: ORIGIN,
    allowedHosts: services.flatMap(({ upstream }) => URL.parse(upstream)?.hostname ?? []),
  });
  const app = createApp(gateway, readOptions(SETTINGS, true, log));
  const fetch = async (to: URL, init: RequestInit): Promise<Response> => app.request(to, init);
  const tenant = { name: "run", email: "run@gatehouse.invalid", mode: "enforce" } as const;
  const admin = createClient({
    url: ORIGIN,
    apiKey: (await signup(gateway, tenant)).api_key,
    fetch,
  });
  return {
    access: { url: ORIGIN, agentKey: await setUp(admin, services), isTeams: false, fetch },
    admin,
    discardDatabase() {
      for (const ending of ["", "-wal", "-shm"]) rmSync(file + ending, { force: true });
    },
    [Symbol.dispose]: () => database.close(),
  };
}
