/** What the proxy adds to a tool call, in round trips to a gateway that is near, and one that is far. */
import { createClient } from "../../src/client/index.ts";
import { connect, reference } from "../agents/support.ts";
import { executable } from "../support/executable.ts";
import { serve } from "../support/serve.ts";
import { newTenant } from "../support/tenant.ts";

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function run() {
  const program = [await executable()];
  await using gateway = await serve({ program });
  const tenant = await newTenant({ url: gateway.url });
  await tenant.grant("root", "a", { scope: "mcp" });
  await tenant.admin.setPolicy({ rules: [{ id: "all", effect: "allow", action: "mcp:*" }] });
  const apiKey = (await tenant.withRole("agent")).key.api_key;
  const far = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { method, headers } = request;
      const [body] = await Promise.all([request.text(), Bun.sleep(50)]);
      return fetch(gateway.url + new URL(request.url).pathname, {
        method,
        headers,
        body: body || undefined,
      });
    },
  });

  const rows = {};
  const places = { loopback: [gateway.url, 501], "50 ms away": [far.url.origin, 61] };
  for (const [place, [url, rounds]] of Object.entries(places)) {
    const server = reference("everything");
    const env = { GATEHOUSE_URL: url, GATEHOUSE_API_KEY: apiKey };
    await using direct = await connect("sessions", { command: server });
    await using proxied = await connect("sessions", {
      command: [...program, "mcp", "--", ...server],
      env,
    });
    const client = createClient({ url, apiKey });
    const action = {
      agent_id: "a",
      action_type: "mcp:server:echo",
      scope_required: "mcp:server:echo",
    };
    const echo = async (mcp) =>
      (await mcp.call("echo", { message: "hello" })).text === "Echo: hello";
    const contenders = [
      () => echo(direct),
      () => echo(proxied),
      async () =>
        (await client.evaluate({ ...action, action_args: { message: "hello" } })).verdict ===
        "permit",
    ];
    const times = contenders.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [at, work] of contenders.entries()) {
        // Lets the report of the call before finish, so that it slows no other contender.
        await Bun.sleep(10);
        const began = performance.now();
        if (!(await work())) throw new Error("A call failed");
        times[at].push(performance.now() - began);
      }
    }
    const [alone, through, trip] = times.map(median);
    const figures = {
      "direct, ms": alone,
      "proxied, ms": through,
      "one evaluate, ms": trip,
      "round trips added": (through - alone) / trip,
    };
    rows[place] = Object.fromEntries(
      Object.entries(figures).map(([name, value]) => [name, Number(value.toFixed(2))]),
    );
  }
  await far.stop(true);
  console.table(rows);
}
