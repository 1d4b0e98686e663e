/** A gateway on a real port whose requests are counted, and MCP clients of both generations. */
import { join } from "node:path";
import * as modern from "@modelcontextprotocol/client";
import * as modernStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { executable } from "../support/executable.ts";
import { startGateway } from "../support/gateway.ts";
import { launch, ROOT, until } from "../support/serve.ts";
import { newTenant } from "../support/tenant.ts";

export const reference = (name: string) => [
  process.execPath,
  join(ROOT, "node_modules/@modelcontextprotocol", `server-${name}`, "dist/index.js"),
];
export const OWN_SERVER = [process.execPath, join(import.meta.dir, "server.ts")];

export async function listeningGateway() {
  const site = await startGateway();
  const paths = [];
  /** Those whose caller left before the answer. */
  const abandoned = [];
  /** `holds[path]` delays the answers of a route until it resolves. */
  const holds = {};
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 60,
    async fetch(request) {
      const path = new URL(request.url).pathname.replace("/api/v1/", "");
      paths.push(path);
      request.signal.addEventListener("abort", () => abandoned.push(path));
      const response = await site.app.fetch(request);
      await holds[path];
      return response;
    },
  });
  server.unref();
  return { site, paths, abandoned, holds, url: server.url.origin };
}

/** The address of a port that this process has just closed. */
export async function closedUrl() {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
  const { origin } = server.url;
  await server.stop(true);
  return origin;
}

/** A tenant whose agent `a` holds the scopes `mcp` and `tool`, under these rules. */
export async function desk({ site, url }, rules) {
  const tenant = await newTenant(site);
  const delegation = await tenant.grant("root", "a", { scope: "mcp,tool,shop" });
  await tenant.admin.setPolicy({ rules });
  const keyOf = async (role, fields) => (await tenant.withRole(role, fields)).key.api_key;
  const [agentKey, gateKey] = [await keyOf("agent"), await keyOf("gate")];
  const reviewer = await tenant.withRole("reviewer", { name: "reviewer" });
  const start = (await tenant.entries()).length;
  const since = async () => (await tenant.entries()).slice(start);
  const pending = async () =>
    (await tenant.admin.listApprovals({ status: "pending" })).approvals[0];
  return {
    ...tenant,
    delegation,
    agentKey,
    gateKey,
    keyOf,
    reviewer,
    since,
    env: { GATEHOUSE_URL: url, GATEHOUSE_API_KEY: agentKey },
    async pending() {
      await until(pending, "a request for approval");
      return pending();
    },
    /** The statuses of the outcomes, once there are that many. */
    async outcomes(count: number) {
      const read = async () => (await since()).filter(({ kind }) => kind.startsWith("outcome"));
      await until(async () => (await read()).length >= count, "the outcomes");
      return (await read()).map(({ status }) => status);
    },
  };
}

const INFO = { name: "test", version: "1" };

export const GENERATIONS = {
  sessions: {
    client: (options) => new Client(INFO, options),
    Stdio: StdioClientTransport,
    Http: StreamableHTTPClientTransport,
    call: (client, params, options) => client.callTool(params, undefined, options),
  },
  stateless: {
    client: (options) =>
      new modern.Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } }, ...options }),
    Stdio: modernStdio.StdioClientTransport,
    Http: modern.StreamableHTTPClientTransport,
    call: (client, params, options) => client.callTool(params, options),
  },
};

/** An official client, on `{ command, env }` or on `{ url, key }`. `await using` closes it. */
export async function connect(generation: string, { command, env, url, key }, options = {}) {
  const { client: create, Stdio, Http, call } = GENERATIONS[generation];
  const client = create({ capabilities: { elicitation: { form: {} } }, ...options });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(
    url
      ? new Http(new URL(url), { requestInit })
      : new Stdio({ command: command[0], args: command.slice(1), env, stderr: "ignore" }),
  );
  return {
    client,
    async call(name: string, args = {}, own = {}) {
      const { content, isError = false } = await call(client, { name, arguments: args }, own);
      return { text: content[0].text, isError };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

export async function listeningProxy(args: string[], env) {
  const proxy = launch([await executable(), "mcp", "--listen", "0", ...args], env);
  const address = () => /listening on (\S+)/.exec(proxy.output.stderr)?.[1];
  await until(() => address() || proxy.child.exitCode !== null, "the proxy");
  if (!address()) throw new Error(`The proxy did not start: ${proxy.output.stderr}`);
  return { ...proxy, url: address() };
}
