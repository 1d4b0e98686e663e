import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { join } from "node:path";
import { openLibsqlFile } from "../../bin/libsql-file.ts";
import embedded from "../../drizzle/embedded.json";
import { readMigrations } from "../../scripts/migrations.ts";
import { sqliteFile } from "../../src/store/drivers/file.ts";
import { Store } from "../../src/store/store.ts";
import { BY, TABLES } from "../../src/store/writer/lookups.ts";
import { LIMITS } from "../../src/wire/limits.ts";
import { newDatabase, startGateway } from "../support/gateway.ts";
import { scratch } from "../support/scratch.ts";
import { launch, until } from "../support/serve.ts";
import { clientOf, newTenant, READ, refusal, times } from "../support/tenant.ts";

/** A tenant on a database whose batches pass through `faults.around`. */
async function setUp() {
  const real = newDatabase();
  const faults = { around: (run, _mode) => run() };
  const batch = (statements, mode) => faults.around(() => real.batch(statements, mode), mode);
  const site = await startGateway({ database: { ...real, batch }, patience: 200 });
  const tenant = await newTenant(site);
  const { id } = await tenant.grant("root", "a", { spend_limit: 100 });
  const once = (around) => {
    faults.around = (run, mode) => {
      if (mode !== "write") return run();
      faults.around = (later) => later();
      return around(run);
    };
  };
  return { ...tenant, site, real, faults, once, id };
}

const fail = () => Promise.reject(new Error("connection reset"));

test("the embedded migrations are the generated ones", () => {
  expect(embedded).toEqual(readMigrations());
});

test.each([
  ["whose reply is lost", (run) => run().then(fail)],
  ["that never arrives", fail],
  ["that a proxy delivers twice", (run) => run().then(run)],
])("a commit %s charges once", async (_, fault) => {
  const { once, evaluate, spent, id, entries } = await setUp();
  once(fault);
  const { evaluation_id } = await evaluate({ estimated_cost: 7 });
  expect(await spent(id)).toBe(7);
  const decisions = (await entries()).filter(({ kind }) => kind === "decision");
  expect(decisions.map((entry) => entry.id)).toEqual([evaluation_id]);
});

test("a commit that fails while another instance revokes is decided again", async () => {
  const { once, evaluate, real, api_key, id, spent } = await setUp();
  const other = clientOf(await startGateway({ database: real }), api_key);
  once(() => other.revoke({ target_type: "delegation", target_id: id }).then(fail));
  expect((await evaluate({ estimated_cost: 7 })).code).toBe("DELEGATION_REVOKED");
  expect(await spent(id)).toBe(0);
});

test("no answer leaves before its commit", async () => {
  const { once, evaluate } = await setUp();
  const order = [];
  once(async (run) => {
    await Bun.sleep(30);
    return run().finally(() => order.push("commit"));
  });
  await evaluate().then(() => order.push("answer"));
  expect(order).toEqual(["commit", "answer"]);
});

test("a database that is down is a 503, never a 401 or a denial, and leaves no charge", async () => {
  const { faults, evaluate, admin, site, spent, id } = await setUp();
  const stranger = clientOf(site, `aps_live_${"0".repeat(64)}`);
  await evaluate();
  faults.around = fail;
  const calls = [
    evaluate({ estimated_cost: 60 }),
    admin.listAgents(),
    stranger.evaluate(READ),
    admin.jwks(),
  ];
  for (const refused of await Promise.all(calls.map(refusal))) {
    expect(refused).toMatchObject({ status: 503, code: "STORE_UNAVAILABLE" });
  }
  expect(site.logged).toContainEqual(expect.objectContaining({ error: "connection reset" }));
  faults.around = (run) => run();
  expect((await evaluate({ estimated_cost: 60 })).code).toBe("PERMITTED");
  expect(await spent(id)).toBe(60);
});

test("a full database is a 503", async () => {
  const connection = new Database(join(scratch(), "gateway.db"));
  const site = await startGateway({ database: sqliteFile(connection), patience: 50 });
  const { evaluate } = await newTenant(site);
  connection.run("PRAGMA max_page_count = 1");
  expect((await refusal(evaluate({ action_target: "x".repeat(4000) }))).status).toBe(503);
});

test("a file that another process has locked is a 503, and later writes are really committed", async () => {
  const path = join(scratch(), "gateway.db");
  const site = await startGateway({ database: openLibsqlFile(path), patience: 100 });
  const { evaluate, api_key } = await newTenant(site);
  const lock = `new (require("bun:sqlite").Database)(process.argv[1]).run("BEGIN IMMEDIATE");
    console.log("locked"); await Bun.sleep(60000)`;
  await using holder = launch([process.execPath, "-e", lock, path]);
  await until(() => holder.output.stdout);
  expect((await refusal(evaluate())).status).toBe(503);
  await holder.stop();

  const { receipt } = await evaluate();
  const reopened = clientOf(await startGateway({ database: openLibsqlFile(path) }), api_key);
  expect((await reopened.proveReceipt({ receipt })).valid).toBe(true);
});

test("a failure to sign is a 500 that stores nothing", async () => {
  const { site, evaluate, spent, id } = await setUp();
  const { store } = site.gateway;
  const signer = await store.keyring.open([["gateway-v1"]]);
  signer.sign = () => {
    throw new Error("no key");
  };
  expect((await refusal(evaluate({ estimated_cost: 1 }))).status).toBe(500);
  expect(await spent(id)).toBe(0);
});

test("a request that breaks a constraint fails alone, and leaves nothing in the cache", async () => {
  const { site, evaluate, tenant_id, id, spent } = await setUp();
  const run = (transaction) => {
    const delegation = transaction.one(BY.delegation, id);
    transaction.update(TABLES.delegations, { ...delegation, spend_used: 1e15 });
    transaction.append("overspend", {});
  };
  await evaluate();
  const bad = site.gateway.store.change(tenant_id, { actor: "test", needs: [], run }).catch(String);
  const answers = await times(5, () => evaluate({ estimated_cost: 1 }));
  expect(await bad).toContain("spend_within_limit");
  expect(answers.map(({ code }) => code)).toEqual(Array(5).fill("PERMITTED"));
  expect(await spent(id)).toBe(5);
});

test("an answer that writes nothing does not rest on a stale cache", async () => {
  const { real, api_key, evaluate } = await setUp();
  expect((await refusal(evaluate({ agent_id: "late" }))).status).toBe(404);
  const other = clientOf(await startGateway({ database: real }), api_key);
  await other.createAgent({ agent_id: "late", public_key: "k" });
  expect((await evaluate({ agent_id: "late" })).code).toBe("NO_DELEGATION");
});

test("a batch costs one round trip when warm, with keys too, and three when cold", async () => {
  const { faults, admin, real, api_key, grant } = await setUp();
  await grant("a", "b", { spend_limit: 50 });
  await grant("b", "c", { spend_limit: 50 });
  const request = { ...READ, agent_id: "c", estimated_cost: 0.01 };
  let trips = 0;
  const count = async (call) => {
    trips = 0;
    await times(50, call);
    return trips;
  };
  faults.around = (run) => ++trips && run();
  await admin.evaluate(request);
  expect(await count(() => admin.evaluate(request))).toBe(1);
  expect(await count((n) => admin.evaluate(request, { idempotencyKey: `${n}` }))).toBe(1);
  const database = { batch: (statements, mode) => ++trips && real.batch(statements, mode) };
  const cold = clientOf(await startGateway({ database }), api_key);
  expect(await count(() => cold.evaluate(request))).toBe(3);
});

test("a gated call costs two commits and no read, with idempotency keys", async () => {
  const { faults, admin, evaluate } = await setUp();
  await evaluate();
  const modes = [];
  faults.around = (run, mode) => modes.push(mode) && run();
  const permit = await admin.evaluate({ ...READ, redeem: true }, { idempotencyKey: "decide" });
  const report = { evaluation_id: permit.evaluation_id, status: "success" };
  await admin.reportOutcome(report, { idempotencyKey: "report" });
  expect([permit.redeemed, modes]).toEqual([true, ["write", "write"]]);
});

test("a key that was guessed to be new, and is not, charges once", async () => {
  const { admin, spent, id, real, api_key } = await setUp();
  const request = { ...READ, estimated_cost: 60, redeem: true };
  const other = clientOf(await startGateway({ database: real }), api_key);
  const first = await admin.evaluate(request, { idempotencyKey: "once" });
  await other.evaluate(READ);
  for (const client of [admin, other, admin]) {
    expect(await client.evaluate(request, { idempotencyKey: "once" })).toEqual(first);
  }
  expect(await spent(id)).toBe(60);
  const again = admin.redeem({ ...request, evaluation_id: first.evaluation_id });
  expect((await refusal(again)).code).toBe("PERMIT_USED");
});

test("a full queue answers 503 with Retry-After, and still takes a revocation", async () => {
  const { site, tenant_id, api_key, admin, id, once, evaluate } = await setUp();
  const held = Promise.withResolvers();
  const isCommitting = new Promise((begin) => once((run) => begin() ?? held.promise.then(run)));
  const first = evaluate();
  await isCommitting;
  const work = () => ({ actor: "test", needs: [], run() {} });
  const queued = times(LIMITS.queuedRequests, () =>
    site.gateway.store.change(tenant_id, work()).catch(() => {}),
  );
  const init = {
    method: "POST",
    headers: { authorization: `Bearer ${api_key}` },
    body: JSON.stringify(READ),
  };
  const response = await site.app.request("/api/v1/evaluate", init);
  expect([response.status, response.headers.get("retry-after")]).toEqual([503, "1"]);
  const revoked = admin.revoke({ target_type: "delegation", target_id: id });
  await Bun.sleep(5);
  held.resolve();
  expect((await revoked).cascade_count).toBe(1);
  await Promise.all([first, queued]);
});

test("another master secret is refused at start, and no secret is stored in the clear", async () => {
  const { real, api_key } = await setUp();
  const secret = "not the secret that it was made with";
  await expect(Store.open({ database: real, secret })).rejects.toThrow("does not open");
  const tables = ["api_keys", "signing_keys"].map((name) => ({ sql: `SELECT * FROM ${name}` }));
  const [keys, [signingKey]] = await real.batch(tables, "read");
  expect(JSON.stringify(keys)).not.toContain(api_key.slice(-32));
  expect(signingKey[3].split(".")).toHaveLength(5);
});
