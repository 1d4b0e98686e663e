import { expect, test } from "bun:test";
import { readKeySet, verifyReceipt } from "../../src/proof/index.ts";
import { startGateway } from "../support/gateway.ts";
import { clientOf, newTenant, READ, refusal, times } from "../support/tenant.ts";

const site = await startGateway();

test("a tenant starts in observe, and an address signs up once", async () => {
  const signup = (email) => site.operator.signup({ name: "n", email });
  const { api_key, plan } = await signup("one@example.com");
  expect([plan, api_key]).toEqual(["free", expect.stringMatching(/^aps_live_[0-9a-f]{64}$/)]);
  expect(await clientOf(site, api_key).getModes()).toEqual({
    active_mode: "observe",
    configured: [],
    workflow_id: null,
  });
  expect(await refusal(signup("ONE@example.com"))).toMatchObject({
    status: 409,
    error: "Email already registered",
  });
});

test("a key is shown once, and the last admin key cannot be revoked", async () => {
  const { admin, withRole } = await newTenant(site);
  const second = await withRole("admin");
  expect(JSON.stringify(await admin.listKeys())).not.toMatch(/aps_live|hash/);
  const own = await admin.whoami();
  const results = await Promise.allSettled([admin.revokeKey(own), second.revokeKey(second.key)]);
  expect(results.map(({ reason }) => reason?.code).sort()).toEqual(["LAST_ADMIN_KEY", undefined]);
});

test("only an agent key takes an agent, and needs one that exists", async () => {
  const { admin } = await newTenant(site);
  const statusOf = async (input) => (await refusal(admin.createKey(input))).status;
  expect(await statusOf({ role: "agent" })).toBe(400);
  expect(await statusOf({ role: "gate", agent_id: "a" })).toBe(400);
  expect(await statusOf({ role: "agent", agent_id: "nobody" })).toBe(404);
});

test("a revoked key is a 401 on every instance, whatever it sends", async () => {
  const { admin, withRole } = await newTenant(site);
  const other = await startGateway({ database: site.database });
  for (const call of [
    (key) => key.evaluate(READ),
    (key) => key.evaluate({}),
    (key) => key.setMode({}),
    (key) => key.whoami(),
  ]) {
    const { key } = await withRole("gate");
    await clientOf(other, key.api_key).evaluate(READ);
    await admin.revokeKey(key);
    expect(await refusal(call(clientOf(other, key.api_key)))).toMatchObject({
      status: 401,
      error: "Invalid or revoked API key",
    });
  }
});

test("the operator suspends, resumes and recovers a tenant, all in its ledger", async () => {
  const { tenant_id, evaluate, admin, entries } = await newTenant(site);
  await site.operator.suspendTenant({ tenant_id });
  expect((await site.operator.listTenants()).tenants).toContainEqual(
    expect.objectContaining({ id: tenant_id, status: "suspended" }),
  );
  expect((await refusal(evaluate())).code).toBe("TENANT_SUSPENDED");
  expect((await refusal(admin.listAgents())).code).toBe("TENANT_SUSPENDED");
  await site.operator.resumeTenant({ tenant_id });
  const { api_key } = await site.operator.recoverTenant({ tenant_id });
  expect((await clientOf(site, api_key).whoami()).role).toBe("admin");
  const acts = (await entries()).slice(-3).map(({ actor, kind }) => `${actor} ${kind}`);
  expect(acts).toEqual([
    "operator tenant.suspended",
    "operator tenant.resumed",
    "operator key.created",
  ]);
  expect((await refusal(site.operator.suspendTenant({ tenant_id: "none" }))).status).toBe(404);
});

test("after a rotation every instance signs with the new key, and old receipts still verify", async () => {
  const first = await startGateway();
  const second = await startGateway({ database: first.database });
  const tenants = await times(25, () => newTenant(second));
  const before = await tenants[0].evaluate();
  expect(await first.operator.rotateSigningKey()).toEqual({ kid: "gateway-v2", tenants: 25 });

  const jwks = await first.operator.jwks();
  const [old, fresh] = jwks.keys.map((key) => readKeySet({ keys: [key] }));
  expect(verifyReceipt(before.receipt, old).id).toBe(before.evaluation_id);
  for (const { evaluate, entries } of tenants) {
    verifyReceipt((await evaluate()).receipt, fresh);
    expect((await entries()).at(-2)).toMatchObject({
      kind: "signing_key.rotated",
      kid: "gateway-v2",
    });
  }
  const sql = "SELECT kid FROM signing_keys WHERE sealed_seed IS NOT NULL";
  expect(await first.database.batch([{ sql }], "read")).toEqual([[["gateway-v2"]]]);
});

test("the keyless verifier gives back only what the receipt says, and the keyed one a proof", async () => {
  const [mine, theirs] = await times(2, () => newTenant(site));
  const { receipt, seq } = await mine.evaluate();
  const claims = JSON.parse(Buffer.from(receipt.split(".")[1], "base64url").toString());
  expect(await clientOf(site).verify({ receipt })).toEqual({ valid: true, claims });
  expect(await clientOf(site).verify({ receipt: `${receipt}A` })).toMatchObject({
    valid: false,
    code: "BAD_SIGNATURE",
  });
  expect((await mine.admin.proveReceipt({ receipt })).proof.inclusion).toMatchObject({
    seq,
    receipt,
  });
  expect(await theirs.admin.proveReceipt({ receipt })).toMatchObject({
    valid: false,
    code: "NOT_IN_LEDGER",
  });
});
