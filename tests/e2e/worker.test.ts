import { expect, test } from "bun:test";
import { clientOf, newTenant, OPERATOR_TOKEN, refusal, SECRET, times } from "../support/tenant.ts";
import { startWorker } from "../support/workerd.ts";

test("in workerd, signup needs the operator token, and 150 costs of 1 get 100 permits", async () => {
  await using worker = await startWorker({
    GATEHOUSE_SECRET: SECRET,
    GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN,
  });
  expect(
    (await refusal(clientOf(worker).signup({ name: "n", email: "n@example.com" }))).status,
  ).toBe(401);
  const { grant, evaluate, entries } = await newTenant(worker);
  await grant("root", "a", { spend_limit: 100 });
  await times(150, () => evaluate({ estimated_cost: 1 }));
  expect((await entries()).filter(({ verdict }) => verdict === "permit")).toHaveLength(100);
});

test("a Worker without its secret says so", async () => {
  await using worker = await startWorker({});
  expect((await refusal(clientOf(worker).jwks())).error).toContain("GATEHOUSE_SECRET");
});
