/** Requests that are decided while the commit before theirs is still under way. */
import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { openOnThread } from "../../bin/thread.ts";
import { verifyAnswer } from "../../src/proof/index.ts";
import { readKeySet } from "../../src/proof/keys.ts";
import { newDatabase, startGateway } from "../support/gateway.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/serve.ts";
import { clientOf, newTenant, READ, refusal, times } from "../support/tenant.ts";

const running = new DisposableStack();
afterAll(() => running.dispose());

function onThread() {
  const entry = new URL("../../bin/sqlite-thread.ts", import.meta.url);
  const database = openOnThread(entry, join(scratch(), "gateway.db"));
  running.defer(database.close);
  return database;
}

const fail = () => Promise.reject(new Error("connection reset"));

/** A warm tenant with a budget of 10, whose commits pass through `faults.around`. */
async function setUp(real = newDatabase()) {
  const faults = { around: (run) => run() };
  const batch = (statements, mode) =>
    mode === "read"
      ? real.batch(statements, mode)
      : faults.around(() => real.batch(statements, mode));
  const site = await startGateway({ database: { ...real, batch }, patience: 100 });
  const tenant = await newTenant(site);
  const { id } = await tenant.grant("root", "a", { spend_limit: 10 });
  await tenant.evaluate();
  const other = clientOf(await startGateway({ database: real }), tenant.api_key);

  /** Starts a request, and holds its commit until `release` says what is to become of it. */
  async function holding(start) {
    const [reached, fate] = [Promise.withResolvers(), Promise.withResolvers()];
    faults.around = async (run) => {
      reached.resolve();
      return (await fate.promise)(run);
    };
    const first = start();
    await reached.promise;
    return { first, release: (around = (run) => run()) => fate.resolve(around) };
  }

  /** Resolves once all that is in the tenant's queue has been decided, if it can be without a read. */
  async function decidedAhead() {
    const probe = { runs: 0 };
    const work = { actor: "operator", needs: [], run: () => void probe.runs++ };
    await Bun.sleep(20);
    site.gateway.store.change(tenant.tenant_id, work).catch(() => {});
    await until(() => probe.runs > 0);
  }
  return { ...tenant, site, id, faults, other, holding, decidedAhead };
}

test("a request is decided during the commit before it, sees its charge, and waits for its own", async () => {
  const { evaluate, holding, decidedAhead, site } = await setUp();
  const { first, release } = await holding(() => evaluate({ estimated_cost: 7 }));
  const { commits } = site.gateway.store.counts;
  const second = evaluate({ estimated_cost: 7 });
  await decidedAhead();
  expect(Bun.peek.status(second)).toBe("pending");
  release();
  expect([(await first).code, (await second).code]).toEqual(["PERMITTED", "BUDGET_EXCEEDED"]);
  expect(site.gateway.store.counts.commits).toBe(commits + 2);
});

test("if the commit before it fails, it is decided again without that charge", async () => {
  const { evaluate, holding, decidedAhead, faults, spent, id, entries } = await setUp();
  const { first, release } = await holding(() => refusal(evaluate({ estimated_cost: 7 })));
  const second = evaluate({ estimated_cost: 6 });
  await decidedAhead();
  faults.around = (run) => run();
  release(() => Promise.reject(new Error("CHECK constraint failed")));
  expect([(await first).status, (await second).code]).toEqual([500, "PERMITTED"]);
  expect(await spent(id)).toBe(6);
  expect((await entries()).at(-1).id).toBe((await second).evaluation_id);
});

test("if another instance has revoked meanwhile, neither is permitted", async () => {
  const { evaluate, holding, decidedAhead, other, id } = await setUp();
  const { first, release } = await holding(evaluate);
  const second = evaluate();
  await decidedAhead();
  await other.revoke({ target_type: "delegation", target_id: id });
  release();
  expect([(await first).code, (await second).code]).toEqual(Array(2).fill("DELEGATION_REVOKED"));
});

test.each([
  ["delegation", (id) => id, "DELEGATION_REVOKED"],
  ["agent", () => "root", "DELEGATION_REVOKED"],
])(
  "nothing passes behind a revocation, by %s, that is not yet committed",
  async (target_type, target, code) => {
    const { evaluate, holding, admin, id } = await setUp();
    const { first, release } = await holding(() =>
      admin.revoke({ target_type, target_id: target(id) }),
    );
    const second = evaluate();
    await Bun.sleep(20);
    release();
    await first;
    expect((await second).code).toBe(code);
  },
);

test("a permit is redeemed once, while its redemption is unsigned or uncommitted too", async () => {
  const { evaluate, holding, admin } = await setUp();
  await evaluate({ redeem: true });
  const { evaluation_id } = await evaluate();
  const redeem = () =>
    admin.redeem({ ...READ, evaluation_id }).then(
      () => "redeemed",
      ({ code }) => code,
    );
  const { first, release } = await holding(() => times(2, redeem));
  const later = times(2, redeem);
  await Bun.sleep(20);
  release();
  expect([...(await first), ...(await later)].sort()).toEqual([
    ...Array(3).fill("PERMIT_USED"),
    "redeemed",
  ]);
});

test.each([1, 40])(
  "a stream of urgent work, %d at a time, keeps no other request waiting",
  async (count) => {
    const { site, tenant_id, faults, admin, evaluate } = await setUp(onThread());
    await evaluate();
    const urgently = () =>
      site.gateway.store.change(tenant_id, {
        actor: "operator",
        needs: [],
        isUrgent: true,
        run: (it) => it.append("padding", {}),
      });
    let [commits, isDone] = [0, false];
    const sent = [];
    faults.around = async (run) => {
      if (++commits < 50 && !isDone) sent.push(times(count, urgently));
      await Bun.sleep(3);
      return run();
    };
    await urgently();
    await Promise.all([
      admin.revoke({ target_type: "agent", target_id: "b" }),
      evaluate({ agent_id: "c" }),
    ]);
    isDone = true;
    expect(commits).toBeLessThan(25);
    await Promise.all(sent);
  },
);

test("two copies of a request in one batch get one answer, and cost no failed commit", async () => {
  const { admin, faults } = await setUp();
  const failures = [];
  faults.around = (run) => run().catch((error) => failures.push(error) && Promise.reject(error));
  const [one, other] = await times(2, () => admin.evaluate(READ, { idempotencyKey: "once" }));
  expect([other, failures]).toEqual([one, []]);
});

const FATES = {
  arrives: (run) => run(),
  "is slow": (run) => Bun.sleep(3).then(run),
  "is lost": fail,
  "loses its reply": (run) => run().then(fail),
  "arrives twice": (run) => run().then(run),
};

test("whatever becomes of the commits, the ledger holds each answer once, and the budget holds", async () => {
  const real = onThread();
  let onThreadCount = 0;
  const signOnThread = (...given) => ++onThreadCount && real.signOnThread(...given);
  const fates = fc.array(fc.constantFrom(...Object.keys(FATES)), { minLength: 8, maxLength: 16 });
  const waves = fc.array(
    fc.record({ size: fc.integer({ min: 1, max: 14 }), isElsewhere: fc.boolean() }),
    { minLength: 3, maxLength: 6 },
  );
  const property = fc.asyncProperty(fates, waves, async (fates, waves) => {
    const { admin, other, faults, spent, id, entries } = await setUp({ ...real, signOnThread });
    faults.around = (run) => FATES[fates.shift() ?? "arrives"](run);
    const calls = [];
    for (const { size, isElsewhere } of waves) {
      const ask = (client) =>
        client
          .evaluate({ ...READ, estimated_cost: 0.5, redeem: true })
          .catch(({ status }) => status);
      calls.push(
        times(size, () => ask(admin)),
        times(+isElsewhere, () => ask(other)),
      );
      await Bun.sleep(1);
    }
    const results = (await Promise.all(calls)).flat();
    const answers = results.filter((result) => result !== 503);
    const keys = readKeySet(await admin.jwks());
    const ledger = await entries();
    for (const answer of answers) expect(ledger[answer.seq]).toEqual(verifyAnswer(answer, keys));
    const charged = ledger.filter(({ code, cost }) => code === "PERMITTED" && cost > 0);
    expect(charged.length).toBeLessThanOrEqual(20);
    expect(ledger.filter(({ kind }) => kind === "redemption")).toHaveLength(charged.length);
    expect(await spent(id)).toBe(charged.length / 2);
    const decisions = ledger.filter(({ kind, cost }) => kind === "decision" && cost > 0);
    expect(decisions.length).toBeLessThanOrEqual(results.length);
  });
  await fc.assert(property, { numRuns: 15 });
  expect(onThreadCount).toBeGreaterThan(0);
});
