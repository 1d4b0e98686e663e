import { expect, test } from "bun:test";
import { startGateway } from "../support/gateway.ts";
import { newTenant, READ, refusal, times } from "../support/tenant.ts";

const site = await startGateway();
const inHours = (hours) => new Date(site.clock.now + hours * 3_600_000).toISOString();

test("refusals come in order, with their fixed words", async () => {
  const { grant, admin } = await newTenant(site);
  const refused = async (...args) => {
    const { status, error } = await refusal(grant(...args));
    return `${status} ${error}`;
  };
  expect(await refused("x", "y")).toBe('404 Agent "y" not found in this tenant');
  expect(await refused("x", "a")).toBe('404 Parent agent "x" not found in this tenant');
  expect(await refused("a", "b")).toBe(
    "403 Delegation rejected: the parent has no inbound delegation and is not a designated root. Only a designated root (agents.is_root=1) may grant a fresh-budget delegation.",
  );
  const { id } = await grant("root", "a");
  await grant("a", "b");
  await admin.revoke({ target_type: "delegation", target_id: id });
  expect(await refused("a", "b")).toStartWith(
    "403 Delegation rejected: the parent had an inbound delegation that is no longer active",
  );
  expect(await refusal(grant("b", "c"))).toEqual({
    status: 403,
    error: "Delegation rejected: the grantor's bound authority chain is invalid.",
    code: "inactive_delegation",
    hop: 2,
  });
  await admin.setPosture({ agent_id: "root", status: "suspended", reason: "r" });
  expect(await refused("root", "a")).toStartWith(
    '403 Delegation rejected: the granting agent "root" is not active',
  );
});

test("every way of widening is named", async () => {
  const { grant, evaluate } = await newTenant(site);
  await grant("root", "a", { spend_limit: 10, max_depth: 1, expires_at: inHours(1), human: "h" });
  await evaluate({ estimated_cost: 4 });
  const wide = {
    scope: ["notes:x", "mail"],
    spend_limit: 7,
    max_depth: 2,
    expires_at: inHours(2),
    human: "i",
  };
  expect(await refusal(grant("a", "b", wide))).toMatchObject({
    status: 403,
    error: "Delegation escalation rejected",
    violations: [
      'scope "mail" is not within the parent delegation scope',
      "spend_limit 7 exceeds parent remaining budget 6",
      "max_depth 2 exceeds parent max_depth 1",
      expect.stringContaining("expires_at"),
      expect.stringContaining("human"),
    ],
  });
  expect((await refusal(grant("a", "b", { max_depth: 1 }))).violations[0]).toStartWith(
    "spend_limit is absent (unbounded), but the parent delegation is bounded",
  );
  const narrow = { spend_limit: 6, max_depth: 1 };
  expect(await grant("a", "b", narrow)).toMatchObject({
    human: "h",
    expires_at: inHours(1),
    current_depth: 1,
  });
  expect((await refusal(grant("b", "c", narrow))).violations).toEqual([
    "chain depth 2 exceeds max_depth 1",
  ]);
});

test("a delegation ends when it expires", async () => {
  const { grant, evaluate, admin } = await newTenant(site);
  await grant("root", "a", { expires_at: inHours(1) });
  site.clock.now += 3_600_000;
  expect((await evaluate()).code).toBe("DELEGATION_EXPIRED");
  expect((await admin.listDelegations()).delegations[0].status).toBe("expired");
  expect((await refusal(grant("root", "a", { expires_at: inHours(0) }))).field).toBe("expires_at");
});

test("an agent key passes on its own authority only, and neither as a root nor to one", async () => {
  const { grant, withRole } = await newTenant(site);
  await grant("root", "a");
  const [agent, root] = [await withRole("agent"), await withRole("agent", { agent_id: "root" })];
  const terms = (parent_agent_id, child_agent_id) => ({
    parent_agent_id,
    child_agent_id,
    scope: "notes",
  });
  expect((await agent.delegate(terms("a", "b"))).status).toBe("active");
  for (const call of [
    () => agent.delegate(terms("root", "a")),
    () => agent.delegate(terms("a", "root")),
    () => root.delegate(terms("root", "a")),
    () => agent.evaluate({ ...READ, agent_id: "b" }),
  ]) {
    expect((await refusal(call())).status).toBe(403);
  }
});

test("one agent cannot use up the room for another's delegations", async () => {
  const { grant, withRole } = await newTenant(site);
  await grant("root", "a");
  const agent = await withRole("agent");
  const give = () => agent.delegate({ parent_agent_id: "a", child_agent_id: "b", scope: "notes" });
  await times(500, give);
  expect((await refusal(give())).code).toBe("LIMIT_REACHED");
  expect((await grant("root", "b")).status).toBe("active");
});

test("a root that receives a delegation stops being one, until it is designated with a reason", async () => {
  const { grant, admin, tenant_id } = await newTenant(site);
  await admin.designateRoot({ agent_id: "a" });
  await grant("root", "a");
  expect((await refusal(grant("a", "b", { scope: "mail" }))).code).toBe("ESCALATION_REJECTED");
  expect((await refusal(admin.designateRoot({ agent_id: "a", re_root: true }))).status).toBe(400);
  await admin.designateRoot({ agent_id: "a", re_root: true, reason: "promoted", tenant_id });
  expect((await grant("a", "b", { scope: "mail" })).current_depth).toBe(0);
  expect((await refusal(admin.designateRoot({ agent_id: "x" }))).error).toBe(
    `Agent "x" not found in tenant "${tenant_id}"`,
  );
});

test("revoking an agent ends what it gave and received, and is final", async () => {
  const { grant, admin, evaluate } = await newTenant(site);
  for (const [parent, child] of [
    ["root", "a"],
    ["a", "b"],
    ["b", "c"],
  ])
    await grant(parent, child);
  expect((await evaluate({ agent_id: "c" })).code).toBe("PERMITTED");
  const revoke = () => admin.revoke({ target_type: "agent", target_id: "a" });
  expect((await times(10, revoke)).map((one) => one.cascade_count).sort()).toEqual([
    ...Array(9).fill(0),
    2,
  ]);
  expect(await refusal(evaluate())).toMatchObject({
    status: 404,
    error: 'Agent "a" not active (status: revoked)',
  });
  expect((await evaluate({ agent_id: "c" })).code).toBe("DELEGATION_REVOKED");
  expect(
    (await refusal(admin.setPosture({ agent_id: "a", status: "active", reason: "r" }))).status,
  ).toBe(409);
  expect((await refusal(admin.createAgent({ agent_id: "a", public_key: "new" }))).status).toBe(409);
});

test.each(["agent", "delegation", "data_source"])(
  "revoking an unknown %s is a 404",
  async (target_type) => {
    const { admin } = await newTenant(site);
    expect((await refusal(admin.revoke({ target_type, target_id: "nothing" }))).status).toBe(404);
  },
);

test("lists page and sort", async () => {
  const { admin } = await newTenant(site);
  const ids = async (query) =>
    (await admin.listAgents(query)).agents.map((agent) => agent.agent_id);
  expect(await ids({ limit: 2, offset: 1 })).toEqual(["b", "a"]);
  expect(await ids({ sort: "created_at:asc" })).toEqual(["root", "a", "b", "c"]);
  expect(await admin.listAgents({ limit: 500 })).toMatchObject({
    total: 4,
    limit: 100,
    offset: 0,
    has_more: false,
  });
});
