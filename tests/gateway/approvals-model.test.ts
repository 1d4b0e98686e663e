/** Random histories on two instances, judged by a model that replays the ledger. */
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { REFUND, REFUND_RULE, refundDesk } from "../support/approvals.ts";
import { startGateway } from "../support/gateway.ts";
import { holds } from "../support/property.ts";
import { clientOf } from "../support/tenant.ts";

/** Each key's name, and the person behind it. The agent acts for the owner. */
const PEOPLE = { one: 1, "One+cli@example.com": 1, two: 2, three: 3, owner: 0 };

const step = fc.oneof(
  { weight: 8, arbitrary: fc.record({ kind: fc.constant("retry"), order: fc.nat(1) }) },
  {
    weight: 12,
    arbitrary: fc.record({
      kind: fc.constant("approve"),
      order: fc.nat(1),
      name: fc.constantFrom(...Object.keys(PEOPLE)),
    }),
  },
  fc.record({ kind: fc.constant("deny"), order: fc.nat(1), name: fc.constant("three") }),
  fc.record({ kind: fc.constant("policy"), approvals: fc.integer({ min: 1, max: 2 }) }),
  fc.record({ kind: fc.constant("revoke") }),
);
/** The steps of a round run at once. Time passes between rounds. */
const round = fc.record({
  steps: fc.array(step, { minLength: 2, maxLength: 6 }),
  minutes: fc.constantFrom(0, 0, 0, 1, 14),
});

/** Walks the ledger, and gives how many permits it holds. */
function judge(ledger) {
  const [requests, revoked] = [new Map(), new Set()];
  let [policy, permits] = [null, 0];
  for (const entry of ledger) {
    const request = requests.get(entry.approval_id);
    if (entry.kind === "policy.set") policy = entry;
    if (entry.kind === "revocation") revoked.add(entry.target_id);
    if (entry.kind === "approval.requested")
      requests.set(entry.approval_id, { ...entry, policy, people: new Set() });
    if (entry.kind === "review" && entry.verdict === "deny") request.isClosed = true;
    if (entry.kind === "review") request.people.add(PEOPLE[entry.reviewer.replace("local:", "")]);
    if (entry.effective_verdict !== "permit") continue;

    permits++;
    expect(request).toMatchObject({
      action_target: entry.target,
      delegation_id: entry.delegation_id,
    });
    expect(request.policy).toBe(policy);
    expect(request.isClosed).toBeUndefined();
    expect(revoked.has(entry.delegation_id)).toBe(false);
    expect(Date.parse(entry.time) - Date.parse(request.time)).toBeLessThan(900_000);
    expect(request.people.has(PEOPLE.owner)).toBe(false);
    expect(request.people.size).toBeGreaterThanOrEqual(policy.policy.rules[0].approvals);
    request.isClosed = true;
  }
  return permits;
}

test("no permit lacks its quorum, and no approval yields two", async () => {
  const first = await startGateway();
  const sites = [first, await startGateway({ database: first.database, clock: first.clock })];
  let permits = 0;
  await holds(
    fc.asyncProperty(fc.array(round, { minLength: 10, maxLength: 16 }), async (rounds) => {
      const desk = await refundDesk(first);
      const keys = { admin: desk.api_key };
      for (const name of Object.keys(PEOPLE)) keys[name] = (await desk.reviewer(name)).key.api_key;
      const [latest, received] = [[], []];
      let { delegation } = desk;
      const acts = {
        async retry(client, { order }) {
          const answer = await client.evaluate({ ...REFUND, action_target: `${order}` });
          latest[order] = answer.approval?.id;
          if (answer.effective_verdict === "permit") received.push(answer);
        },
        approve: (client, { order }) => latest[order] && client.approve({ id: latest[order] }),
        deny: (client, { order }) => latest[order] && client.deny({ id: latest[order] }),
        policy: (client, { approvals }) =>
          client.setPolicy({ rules: [{ ...REFUND_RULE, approvals }] }),
        async revoke(client) {
          await client.revoke({ target_type: "delegation", target_id: delegation.id });
          delegation = await desk.grant("root", "a", {
            scope: "billing",
            human: "owner@example.com",
          });
        },
      };
      for (const { steps, minutes } of rounds) {
        const results = await Promise.allSettled(
          steps.map((one, at) =>
            acts[one.kind](clientOf(sites[at % 2], keys[one.name ?? "admin"]), one),
          ),
        );
        for (const { reason } of results)
          expect([undefined, 403, 409]).toContain(reason && (reason.status ?? reason));
        first.clock.now += minutes * 60_000;
      }
      expect(judge(await desk.entries())).toBe(received.length);
      permits += received.length;
    }),
    25,
  );
  expect(permits).toBeGreaterThan(5);
});
