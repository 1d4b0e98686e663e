import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { HOUR } from "../../src/base/time.ts";
import { readActivity } from "../../src/gateway/ledger/activity.ts";
import { catchUp } from "../../src/gateway/ledger/tallies.ts";
import { readKeySet, verifyEvidence } from "../../src/proof/index.ts";
import { runChores } from "../../src/server/chores.ts";
import { signedIn, visitor } from "../support/console.ts";
import { startGateway } from "../support/gateway.ts";
import { holds } from "../support/property.ts";
import { newTenant, times } from "../support/tenant.ts";
import { fillLedger } from "./fill.ts";

const site = await startGateway();

async function signedInTenant(mode = "enforce") {
  const tenant = await newTenant(site, mode);
  const person = await signedIn(site, tenant.admin);
  const open = (path: string) => person.open(`/console/${tenant.tenant_id}/${path}`);
  const call = { ...site.gateway, caller: { tenant_id: tenant.tenant_id } };
  return { ...tenant, person, open, call };
}

const isChange = ({ kind }) => !["decision", "dry_run", "redemption"].includes(kind);
const isAbout = (it, agent) =>
  it.kind !== "dry_run" && [it.agent_id, it.child_agent_id].includes(agent);
const VIEWS = {
  everything: () => true,
  decisions: ({ kind }) => kind === "decision",
  permitted: (it) => it.kind === "decision" && it.verdict === "permit",
  denied: (it) => it.kind === "decision" && it.effective_verdict === "deny",
  let_through: (it) => it.kind === "decision" && it.verdict !== it.effective_verdict,
  reviews: ({ kind }) => kind === "approval.requested",
  changes: (it) => isChange(it) && it.kind !== "approval.requested",
};

test("any filter, page by page, gives what filtering the export gives, and so do the counts", async () => {
  const { admin, grant, evaluate, entries, call } = await signedInTenant("warn");
  await grant("root", "a");
  await admin.setPolicy({ rules: [{ id: "ask", effect: "approval", action: "ask" }] });
  const first = Math.floor(site.clock.now / HOUR);
  const [steps] = await fc.sample(
    fc.array(fc.tuple(fc.integer({ min: -1, max: 2 }), fc.nat(5)), {
      minLength: 80,
      maxLength: 80,
    }),
    { seed: 1 },
  );
  for (const [hours, what] of steps) {
    // Backwards too, as the clocks of two instances can go.
    site.clock.now += (hours * HOUR) / 4;
    const fields = [
      {},
      { agent_id: "b" },
      { scope_required: "x" },
      { action_type: "ask" },
      { dry_run: true },
    ][what];
    if (fields) await evaluate(fields);
    else
      await Promise.all([
        admin.setMode({ mode: "warn" }),
        catchUp(call.store, call.caller.tenant_id, 1),
      ]);
  }
  const all = (await entries()).reverse();

  const filters = fc.record({
    view: fc.constantFrom(...Object.keys(VIEWS)),
    agent: fc.constantFrom(undefined, undefined, "a", "b"),
    hours: fc
      .tuple(fc.nat(8), fc.nat(12))
      .map(([from, count]) => [first + from - 2, first + from + count]),
  });
  await holds(
    fc.asyncProperty(filters, async (filter) => {
      const [from, to] = filter.hours.map((hour) => hour * HOUR);
      const within = all
        .filter(({ time }) => Date.parse(time) >= from && Date.parse(time) < to)
        .filter((it) => !filter.agent || isAbout(it, filter.agent));
      let page = await readActivity(call, filter, 20);
      const listed = [...page.entries];
      while (page.next !== undefined) {
        page = await readActivity(call, { ...filter, before: page.next }, 20);
        listed.push(...page.entries);
      }
      expect(listed).toEqual(within.filter(VIEWS[filter.view]));
      for (const outcome of ["permitted", "denied", "let_through"]) {
        const total = page.tallies.reduce((sum, tally) => sum + tally[outcome], 0);
        expect(total).toBe(within.filter(VIEWS[outcome]).length);
      }
    }),
    120,
  );
});

test("a large ledger is counted in steps, once, and searched in bounded pieces", async () => {
  const { tenant_id, grant, evaluate, open } = await signedInTenant();
  await grant("root", "a");
  await evaluate({ scope_required: "x", action_target: "the-needle" });
  await fillLedger(site, tenant_id, await evaluate(), { count: 25_000, hours: 1, denyEvery: 0 });

  const behind = await open("activity?view=denied");
  expect(behind.text).toMatch(/lacks the newest 5,0\d\d entries.*the-needle/s);
  await times(3, () => runChores(site.gateway));
  const page = await open("activity?view=denied&agent=a");
  expect(page.text).toMatch(/Filter Permitted 25,001 Denied or held 1 .*No match so far/s);
  const older = ({ html }) => open(/(activity[^"]*)">Older/.exec(html)[1].replaceAll("&amp;", "&"));
  const last = await older(await older(page));
  expect([last.text.includes("the-needle"), last.text.includes("Older")]).toEqual([true, false]);
});

test("what enforce mode would have denied is grouped by cause, without real denials", async () => {
  const { admin, grant, evaluate, open } = await signedInTenant("observe");
  await grant("root", "a");
  await Promise.all([
    evaluate(),
    evaluate({ agent_id: "b" }),
    times(3, () => evaluate({ scope_required: "x" })),
  ]);
  expect((await open("if-enforced")).text).toContain("gatehouse mode enforce");
  await admin.setMode({ mode: "enforce" });
  await admin.setMode({ mode: "warn", workflow_id: "nightly" });
  await evaluate({ agent_id: "c" });
  const { text } = await open("if-enforced");
  expect(text).toContain("keep a laxer mode of their own: nightly.");
  expect(text).toMatch(
    /Let through 4 .*4 denials, of 2 causes 3 times a read:note .* 1 time b read:note /s,
  );
  expect(text).not.toContain(" c read:note");
  expect((await open("if-enforced?until=2020-01-01")).text).toContain("Nothing was let through");
});

test("a bad filter is refused by its name, and an empty one is none", async () => {
  const { open } = await signedInTenant();
  expect((await open("activity?view=&period=year&until=&agent=+")).text).toContain(
    "tenant.created",
  );
  for (const query of [
    "view=x",
    "period=constructor",
    "until=2026-02-30",
    "until=2026-13-01",
    "before=-1",
    "agent=%00",
  ]) {
    const { status, text } = await open(`activity?${query}`);
    expect([status, text]).toEqual([400, expect.stringContaining(`${query.split("=")[0]} must`)]);
  }
});

test("an entry's proof verifies offline, and an entry that was changed is not shown", async () => {
  const { admin, tenant_id, evaluate, open } = await signedInTenant();
  const { seq, receipt, evaluation_id } = await evaluate();
  expect((await open(`entries/${evaluation_id}`)).text).toContain(receipt);
  const { html } = await open(`entries/${seq}/proof`);
  const { entry } = await verifyEvidence(html, { keys: readKeySet(await admin.jwks()) });
  expect(entry.id).toBe(evaluation_id);

  await fillLedger(site, tenant_id, { seq }, { count: 1, hours: 1, denyEvery: 0 });
  expect((await open(`entries/${seq + 1}`)).text).toContain("does not verify");
});

test("the tree shows budgets under their parents, and revoking names who did it", async () => {
  const { grant, evaluate, open, withRole, entries, tenant_id } = await signedInTenant();
  const top = await grant("root", "a", { spend_limit: 10, spend_period: "day" });
  await grant("a", "b", { spend_limit: 4, spend_period: "day" });
  await evaluate({ agent_id: "b", estimated_cost: 1.5 });
  const { text, html } = await open("delegations");
  expect(text).toContain("a from root notes 1.5 of 10 a day Revoke… b from a notes 1.5 of 4 a day");
  expect(html).toContain("</a></div><ul><li>");

  const person = await signedIn(site, await withRole("admin", { name: "ann" }));
  const page = await person.open(`/console/${tenant_id}/delegations/${top.id}`);
  await person.press(page, "Revoke", { reason: "Leaked" });
  expect((await entries()).at(-1)).toMatchObject({
    target_id: top.id,
    revoked_by: "ann",
    reason: "Leaked",
  });
  expect((await evaluate({ agent_id: "b" })).effective_verdict).toBe("deny");
  expect((await open("delegations?show=all")).text).toMatch(
    /a from root Revoked.*b from a Cut off above/s,
  );

  await times(100, () => grant("root", "c"));
  const newest = await open("delegations?show=all");
  expect(newest.text).not.toContain("b from a");
  expect(
    (await open(/(delegations[^"]*)">Older/.exec(newest.html)[1].replaceAll("&amp;", "&"))).text,
  ).toContain("b from a");
});

test("anyone can verify pasted evidence, as a mail program leaves it too", async () => {
  const { admin, evaluate, exported } = await newTenant(site);
  const answer = await evaluate({ action_target: "<b>" });
  const { receipt, seq } = answer;
  const verify = (evidence) => visitor(site).post("/console/verify", { evidence });
  for (const evidence of [
    receipt,
    ` ${receipt.replace(/.{72}/g, "$&\r\n")}\r\n`,
    `"${receipt}"`,
    JSON.stringify(answer, null, 2),
    JSON.stringify(await admin.proof({ entry: `${seq}` })),
  ]) {
    const { status, text, html } = await verify(evidence);
    expect([status, text]).toEqual([200, expect.stringMatching(/Valid: .*Denied.*target <b>/s)]);
    expect(html).not.toContain("<b>");
  }
  expect((await verify((await admin.checkpoint()).checkpoint)).text).toContain(
    "signed this checkpoint",
  );

  const [header, , signature] = receipt.split(".");
  for (const [evidence, why] of [
    [[header, (await evaluate()).receipt.split(".")[1], signature].join("."), "BAD_SIGNATURE"],
    [JSON.stringify({ ...answer, verdict: "permit" }), "ANSWER_CHANGED"],
    ["</textarea>", "MALFORMED"],
    ["", "empty"],
    [await exported(), "a whole export"],
  ]) {
    const { status, text } = await verify(evidence);
    expect([status, text.includes("Valid"), text]).toEqual([
      422,
      false,
      expect.stringContaining(why),
    ]);
  }
  expect((await verify("x".repeat(1 << 20))).status).toBe(413);
});
