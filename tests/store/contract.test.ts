/** What the gateway relies on, checked on every driver. */
import { afterAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { createClient } from "@libsql/client/web";
import { openOnThread } from "../../bin/thread.ts";
import { isConstraintFailure } from "../../src/store/database.ts";
import { libsqlServer } from "../../src/store/drivers/libsql.ts";
import { newDatabase, startGateway } from "../support/gateway.ts";
import { HRANA_TOKEN, startHrana } from "../support/hrana.ts";
import { scratch } from "../support/scratch.ts";
import { clientOf, newTenant, READ, refusal, times } from "../support/tenant.ts";
import { startWorker } from "../support/workerd.ts";

const running = new AsyncDisposableStack();
afterAll(() => running.disposeAsync());

let worker: ReturnType<typeof startWorker> | undefined;

function onThread(entry: string) {
  const database = openOnThread(
    new URL(`../../bin/${entry}`, import.meta.url),
    join(scratch(), "gateway.db"),
  );
  running.defer(database.close);
  return database;
}

const DRIVERS = {
  "embedded libSQL": () => ({ ...newDatabase(), isLocal: true }),
  "embedded libSQL, on a thread": () => onThread("libsql-thread.ts"),
  "bun:sqlite, on a thread": () => onThread("sqlite-thread.ts"),
  "the libSQL web client": async () =>
    libsqlServer(createClient, running.use(await startHrana()).url, HRANA_TOKEN),
  async "a Durable Object"() {
    worker ??= startWorker({}, "tests/support/storage-worker.ts").then((one) => running.use(one));
    const url = `${(await worker).url}/${crypto.randomUUID()}`;
    return {
      async batch(statements, mode) {
        const body = JSON.stringify({ statements, mode });
        const { rows, error } = await (await fetch(url, { method: "POST", body })).json();
        if (error) throw new Error(error);
        return rows;
      },
    };
  },
};

describe.each(Object.entries(DRIVERS))("on %s", (_, open) => {
  async function setUp() {
    const site = await startGateway({ database: await open() });
    const write = (sql: string) => site.database.batch([{ sql }], "write");
    return { site, write, ...(await newTenant(site)) };
  }

  test("a batch is all or nothing, and values come back as they went in", async () => {
    const database = await open();
    const values = [8e15 + 1, "ü'\"\\\n😀", null];
    const insert = { sql: "INSERT INTO t VALUES (?, ?, ?)", args: values };
    await database.batch([{ sql: "CREATE TABLE t (a INTEGER UNIQUE, b TEXT, c TEXT)" }], "write");
    expect(await database.batch([insert, insert], "write").catch(isConstraintFailure)).toBe(true);
    await database.batch([insert], "write");
    expect(await database.batch([{ sql: "SELECT * FROM t" }], "read")).toEqual([[values]]);
  });

  test("instances that start at once migrate once, and share one signing key", async () => {
    const database = await open();
    const sites = await times(3, () => startGateway({ database }));
    const sets = await Promise.all(sites.map((site) => clientOf(site).jwks()));
    expect(sets[0].keys.map(({ kid }) => kid)).toEqual(["gateway-v1"]);
    expect(sets).toEqual([sets[0], sets[0], sets[0]]);
  });

  test("a database from a newer release is refused", async () => {
    const { site, write } = await setUp();
    await write("INSERT INTO migrations VALUES (1000)");
    await expect(startGateway({ database: site.database })).rejects.toThrow("newer release");
  });

  test("constraints back up the writer", async () => {
    const { write, grant, admin, evaluate } = await setUp();
    await grant("root", "a", { spend_limit: 1 });
    await admin.redeem({ ...READ, evaluation_id: (await evaluate()).evaluation_id });
    for (const sql of [
      "UPDATE ledger SET jws = ''",
      "DELETE FROM ledger",
      "UPDATE delegations SET spend_used = 1000001",
      `INSERT INTO ledger (tenant_id, seq, id, time, kind, permit_id, nodes, jws)
        SELECT tenant_id, 99, 'x', 0, kind, permit_id, '', '' FROM ledger WHERE kind = 'redemption'`,
    ]) {
      expect(await write(sql).catch(isConstraintFailure)).toBe(true);
    }
  });

  test("two instances give exactly 100 permits for 200 costs of 1 against 100", async () => {
    const { site, grant, api_key, admin, spent, entries } = await setUp();
    const { id } = await grant("root", "a", { spend_limit: 100 });
    const both = [admin, clientOf(await startGateway({ database: site.database }), api_key)];
    const answers = await times(200, (n) => both[n % 2].evaluate({ ...READ, estimated_cost: 1 }));
    expect(answers.filter((answer) => answer.effective_verdict === "permit")).toHaveLength(100);
    expect(await spent(id)).toBe(100);
    const ledger = await entries();
    for (const answer of answers) expect(ledger[answer.seq].id).toBe(answer.evaluation_id);
  });

  test("what one instance revokes binds the next answer of another", async () => {
    const { site, grant, admin, withRole } = await setUp();
    const { id } = await grant("root", "a");
    const { key } = await withRole("gate");
    const other = clientOf(await startGateway({ database: site.database }), key.api_key);
    expect((await other.evaluate(READ, { idempotencyKey: "k" })).code).toBe("PERMITTED");
    await admin.revoke({ target_type: "delegation", target_id: id });
    expect((await other.evaluate(READ)).code).toBe("DELEGATION_REVOKED");
    await admin.revokeKey({ id: key.id });
    expect((await refusal(other.evaluate(READ, { idempotencyKey: "k" }))).status).toBe(401);
  });

  test("rows are the same after a restart, and a large batch commits", async () => {
    const { site, admin, api_key, grant, entries } = await setUp();
    const metadata = JSON.parse('{"__proto__": {"a": "\\u0000😀"}, "n": 0.1}');
    await admin.createAgent({ agent_id: "123", public_key: "1e5", metadata });
    await grant("root", "a", { spend_limit: 999_999_999.999999 });
    await grant("a", "123", { spend_limit: 0.000003 });
    const again = clientOf(await startGateway({ database: site.database }), api_key);
    const request = {
      ...READ,
      agent_id: "123",
      estimated_cost: 1e-6,
      action_target: "界".repeat(4096),
    };
    const answers = await times(150, (n) => again.evaluate(request, { idempotencyKey: `${n}` }));
    expect(answers.filter(({ code }) => code === "PERMITTED")).toHaveLength(3);
    const [agent] = (await again.listAgents()).agents;
    expect(JSON.stringify([agent.public_key, agent.metadata])).toBe(
      JSON.stringify(["1e5", metadata]),
    );
    expect((await entries()).filter(({ kind }) => kind === "decision")).toHaveLength(150);
  });
});
