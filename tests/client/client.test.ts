import { expect, test } from "bun:test";
import { createClient, obtainPermit } from "../../src/client/index.ts";
import { startGateway } from "../support/gateway.ts";
import { newTenant, READ, refusal } from "../support/tenant.ts";

test.each([
  ["a page that is no gateway's", () => new Response("<html>"), "NOT_A_GATEWAY"],
  ["a redirect", () => Response.redirect("/elsewhere"), "NOT_A_GATEWAY"],
  ["silence", () => new Promise(() => {}), "UNREACHABLE"],
])("%s is an error, never an answer", async (_, fetch, code) => {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  const timeoutMs = code === "UNREACHABLE" ? 20 : 30_000;
  const client = createClient({ url: server.url.href, timeoutMs });
  expect((await refusal(client.evaluate(READ))).code).toBe(code);
  server.stop(true);
});

test("what JSON or a URL would change is refused before it is sent", async () => {
  const client = createClient({ url: "http://127.0.0.1", fetch: () => expect.unreachable() });
  expect((await refusal(client.evaluate({ ...READ, estimated_cost: Number.NaN }))).error).toContain(
    "finite",
  );
  expect((await refusal(client.agentReceipts({ agent_id: ".." }))).code).toBe("INVALID_REQUEST");
});

test("a gateway that is busy or restarts does not end a wait for people", async () => {
  const site = await startGateway();
  const tenant = await newTenant(site);
  await tenant.grant("root", "a");
  await tenant.admin.setPolicy({ rules: [{ id: "ask", effect: "approval" }] });
  const reviewer = await tenant.withRole("reviewer", { name: "reviewer" });
  const faults = [
    () => Response.json({ error: "Slow down", code: "RATE_LIMITED" }, { status: 429 }),
    () => Promise.reject(new Error("connection refused")),
  ];
  const fetch = (url, init) => ((init.method === "GET" && faults.shift()) || site.fetch)(url, init);
  const client = createClient({ url: site.url, apiKey: tenant.api_key, fetch });
  const obtained = await obtainPermit(client, READ, {
    onPending: ({ id }) => reviewer.approve({ id }),
  });
  expect([obtained.refusal, faults]).toEqual([null, []]);
});

test("a permit is not redeemed by some other server's 200", async () => {
  const client = createClient({ url: "http://127.0.0.1", fetch: async () => Response.json({}) });
  const { code } = await refusal(client.redeem({ ...READ, evaluation_id: "junk" }));
  expect(code).toBe("NOT_A_GATEWAY");
});

test.each([
  ["//", ""],
  ["/gate/", "/gate"],
  ["//gate", "//gate"],
])("under the path %s, the key goes to the gateway's own host", async (path, prefix) => {
  const fetch = async ({ href }) => Response.json({ href });
  const { href } = await createClient({ url: `http://127.0.0.1${path}`, fetch }).whoami();
  expect(href).toBe(`http://127.0.0.1${prefix}/api/v1/whoami`);
});

test("a refused connection is named as Node reports it too", async () => {
  const cause = Object.assign(new AggregateError([]), { code: "ECONNREFUSED" });
  const fetch = () => Promise.reject(new TypeError("fetch failed", { cause }));
  const asking = createClient({ url: "http://127.0.0.1", fetch }).whoami();
  await expect(asking).rejects.toThrow("nothing is listening there");
});
