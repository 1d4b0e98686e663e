import { expect, test } from "bun:test";
import { putSecret, readSecret, sealSecret } from "../../src/gateway/resources/secrets.ts";
import { Store } from "../../src/store/store.ts";
import { newDatabase, startGateway } from "../support/gateway.ts";
import { onBun } from "../support/runtimes.ts";
import { gatehouse } from "../support/serve.ts";
import {
  clientOf,
  newTenant,
  OPERATOR_TOKEN,
  READ,
  refusal,
  SECRET,
  times,
} from "../support/tenant.ts";

const NEXT = "the next master secret";

async function keep(store, tenantId: string, name: string, text: string) {
  const sealed = sealSecret(store, tenantId, name, text);
  const run = (transaction) => {
    putSecret(transaction, name, sealed);
    transaction.append("secret.kept", {});
  };
  await store.change(tenantId, { actor: "test", needs: [], run });
}

/** A tenant with secrets, and an instance that has both master secrets. */
async function setUp(count: number) {
  const real = newDatabase();
  const old = await startGateway({ database: real });
  const { tenant_id } = await newTenant(old);
  await times(count, (n) => keep(old.gateway.store, tenant_id, `${n}`, `secret ${n}`));
  const hooks = { before: async (_sql: string) => {} };
  const batch = (statements, mode) =>
    hooks.before(statements[0].sql).then(() => real.batch(statements, mode));
  const environment = { GATEHOUSE_NEXT_SECRET: NEXT };
  const both = await startGateway({ database: { batch }, environment, patience: 20 });
  const openWith = (secret: string) => Store.open({ database: real, secret });
  return { ...both, old, tenant_id, hooks, openWith };
}

test("afterwards the next secret opens everything, and the old one does not start", async () => {
  const { operator, old, tenant_id, openWith } = await setUp(450);
  await old.operator.rotateSigningKey();
  expect(await operator.rotateSecret()).toEqual({ resealed: 451, unreadable: [] });
  const store = await openWith(NEXT);
  await times(450, async (n) =>
    expect(await readSecret(store, tenant_id, `${n}`)).toBe(`secret ${n}`),
  );
  await expect(openWith(SECRET)).rejects.toThrow("does not open");
});

test("a rotation that fails midway loses nothing, cannot pass for done, and can be run again", async () => {
  const { operator, gateway, hooks, tenant_id, openWith } = await setUp(201);
  let writes = 0;
  hooks.before = async (sql) => {
    if (sql.startsWith("UPDATE secrets") && ++writes > 1) throw new Error("connection reset");
  };
  expect((await refusal(operator.rotateSecret())).status).toBe(503);
  await expect(openWith(NEXT)).rejects.toThrow("does not open");
  for (const n of [0, 200])
    expect(await readSecret(gateway.store, tenant_id, `${n}`)).toBe(`secret ${n}`);
  hooks.before = async () => {};
  await operator.rotateSecret();
  expect(await readSecret(await openWith(NEXT), tenant_id, "200")).toBe("secret 200");
});

test("a secret that is replaced during the rotation is not put back", async () => {
  const { operator, gateway, hooks, tenant_id, openWith } = await setUp(1);
  hooks.before = async (sql) => {
    if (sql.startsWith("UPDATE secrets")) await keep(gateway.store, tenant_id, "0", "newer");
  };
  await operator.rotateSecret();
  expect(await readSecret(await openWith(NEXT), tenant_id, "0")).toBe("newer");
});

test("a secret that neither opens is named, and holds up no other", async () => {
  const { operator, database, tenant_id } = await setUp(2);
  await database.batch([{ sql: "UPDATE secrets SET sealed = 'x' WHERE name = '0'" }], "write");
  const unreadable = [`tenant:${tenant_id}:0`];
  expect(await operator.rotateSecret()).toEqual({ resealed: 2, unreadable });
});

test("no table has a sealed column that the rotation passes over", async () => {
  const { database } = await startGateway();
  const sql = `SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE c.name LIKE '%sealed%' ORDER BY 1`;
  const [columns] = await database.batch([{ sql }], "read");
  expect(columns.flat()).toEqual([
    "kept_arguments.sealed",
    "secrets.sealed",
    "signing_keys.sealed_seed",
  ]);
});

test("the manual's three steps keep the signing key, and the command is refused before the first", async () => {
  const rotate = ({ url }) =>
    gatehouse(["admin", "rotate-secret", "--url", url], {
      env: { GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN },
    });
  await using first = await onBun();
  const { api_key, admin } = await newTenant(first);
  const keys = await admin.jwks();
  expect((await rotate(first)).stderr).toContain("GATEHOUSE_NEXT_SECRET");
  await first.stop();

  await using second = await onBun({ GATEHOUSE_NEXT_SECRET: NEXT }, first.home);
  expect((await rotate(second)).stdout).toStartWith("Sealed 1 secret ");
  await second.stop();

  await using third = await onBun({ GATEHOUSE_SECRET: NEXT }, first.home);
  const client = clientOf(third, api_key);
  expect((await client.verify({ receipt: (await client.evaluate(READ)).receipt })).valid).toBe(
    true,
  );
  expect(await client.jwks()).toEqual(keys);
});
