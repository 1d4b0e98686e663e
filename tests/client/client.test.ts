import { expect, test } from "bun:test";
import { createClient } from "../../src/client/index.ts";
import { ROOT, serve } from "../support/serve.ts";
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

test("gatehouse/client and gatehouse/verify work on Node", async () => {
  await Bun.$`${process.execPath} run --silent prepare`.cwd(ROOT);
  await using server = await serve();
  const { api_key } = await newTenant(server);
  const script = `import { createClient } from "gatehouse/client";
    import { readKeySet, verifyAnswer } from "gatehouse/verify";
    const gateway = createClient({ url: process.argv[1], apiKey: process.env.KEY });
    const answer = await gateway.evaluate(${JSON.stringify(READ)});
    console.log(verifyAnswer(answer, readKeySet(await gateway.jwks())).code);`;
  const run = Bun.$`node --input-type=module -e ${script} ${server.url}`.cwd(ROOT);
  expect(await run.env({ ...process.env, KEY: api_key }).text()).toBe("NO_DELEGATION\n");
});
