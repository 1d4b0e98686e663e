import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { catchUp } from "../../src/gateway/ledger/tallies.ts";
import { runChores } from "../../src/server/chores.ts";
import { sqliteFile } from "../../src/store/drivers/file.ts";
import { ROUTES } from "../../src/wire/routes.ts";
import { refundDesk } from "../support/approvals.ts";
import { signedIn } from "../support/console.ts";
import { startGateway } from "../support/gateway.ts";
import { newTenant, READ, times } from "../support/tenant.ts";

const GROWING =
  "ledger|agents|delegations|delegation_scopes|api_keys|approvals|exhibits|replays|policies|tallies|cause_tallies";

test("no route, page or chore scans a table that grows, or walks a whole ledger", async () => {
  const connection = new Database(":memory:");
  const file = sqliteFile(connection);
  const sent = new Map();
  const batch = (statements, mode) => {
    for (const statement of statements) sent.set(statement.sql, statement);
    return file.batch(statements, mode);
  };
  const site = await startGateway({ database: { ...file, batch } });
  sent.clear();
  const desk = await refundDesk(site);
  const { admin, tenant_id } = desk;
  const id = await desk.ask();
  await desk.grant("root", "b");
  const action = { ...READ, agent_id: "b" };
  const { evaluation_id } = await admin.evaluate(action, { idempotencyKey: "once" });
  await admin.redeem({ ...action, evaluation_id });
  await admin.revoke({ target_type: "agent", target_id: "b" });
  await admin.revokeKey({ id: (await desk.withRole("agent")).key.id });
  const { id: ended } = await desk.grant("root", "c");
  await admin.revoke({ target_type: "delegation", target_id: ended });
  await desk.evaluate({ agent_id: "c" });

  const input = { id, agent_id: "a", entry: evaluation_id };
  for (const [name, { at }] of Object.entries(ROUTES)) {
    if (!/^GET \/api\/v1\/(?!admin)/.test(at)) continue;
    const answer = await admin[name](input);
    if (answer instanceof ReadableStream) await new Response(answer).text();
  }
  const person = await signedIn(site, admin);
  const views = ["decisions", "permitted", "denied", "let_through", "reviews", "changes"].flatMap(
    (view) => [`view=${view}`, `view=${view}&agent=a`],
  );
  const pages = [
    "",
    "?status=all&agent=a&text=x",
    "setup",
    `delegations/${desk.delegation.id}`,
    `delegations/${ended}`,
    `entries/${evaluation_id}`,
    "activity?agent=a",
    "delegations",
    "if-enforced",
    `approvals/${id}`,
  ];
  for (const page of [...pages, ...views.map((view) => `activity?${view}`)]) {
    expect([page, (await person.open(`/console/${tenant_id}/${page}`)).status]).toEqual([
      page,
      200,
    ]);
  }
  await runChores(site.gateway);

  const isSlow = ({ sql, args = [] }) => {
    using statement = connection.prepare(`EXPLAIN QUERY PLAN ${sql}`);
    const plan = statement.values(...args).join("\n");
    // A walk along a whole ledger is fine only if it stops at its first rows.
    const stopsEarly = /max\(seq\)|order by \S*seq"? desc limit/i.test(sql);
    const walks = /SEARCH ledger .*\(tenant_id=\?\)/.test(plan);
    return new RegExp(`SCAN (${GROWING})\\b`).test(plan) || (walks && !stopsEarly);
  };
  expect(sent.size).toBeGreaterThan(50);
  expect([...sent.values()].filter(isSlow)).toEqual([]);
  connection.run("DROP INDEX ledger_by_id");
  const unforced = [...sent.values()].filter(({ sql }) => !sql.includes("ledger_by_id"));
  expect(unforced.some(isSlow)).toBe(true);
});

test("an agent's count of receipts is the same however far the tallies have got", async () => {
  const site = await startGateway();
  const { admin, tenant_id, grant, evaluate } = await newTenant(site, "observe");
  await grant("root", "a");
  const count = async (agent_id) => (await admin.agentReceipts({ agent_id, limit: 1 })).total;
  for (const round of [1, 2]) {
    const kinds = [
      {},
      { scope_required: "x" },
      { scope_required: "admin:delete" },
      { dry_run: true },
    ];
    await times(4, (n) => evaluate(kinds[n]));
    await evaluate({ agent_id: "b" });
    expect([await count("a"), await count("b")]).toEqual([3 * round, round]);
    await catchUp(site.gateway.store, tenant_id, 1);
    expect([await count("a"), await count("b")]).toEqual([3 * round, round]);
  }
});
