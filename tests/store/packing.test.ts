import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { packJson, packJws, unpackJson, unpackJws } from "../../src/store/packing.ts";
import stored from "../fixtures/packed.json";
import { startGateway } from "../support/gateway.ts";
import { newTenant, READ } from "../support/tenant.ts";

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const anyLength = fc.tuple(fc.jsonValue(), fc.string({ unit: "binary" }), fc.nat(200));
const values = anyLength.map(([value, text, count]) => ({ value, text: text.repeat(count) }));

test("whatever is packed unpacks to the same text", () => {
  fc.assert(
    fc.property(values, fc.string({ unit: "binary" }), (value, kid) => {
      const [json, jws] = [JSON.stringify(value), `${encode({ kid })}.${encode(value)}.c2ln`];
      expect([unpackJson(packJson(json)), unpackJws(packJws(jws))]).toEqual([json, jws]);
    }),
  );
});

test("long text is stored as it is, so that a small row never unpacks to a large one", () => {
  const claims = { padding: "x".repeat(100_000) };
  const [json, jws] = [JSON.stringify(claims), `e30.${encode(claims)}.c2ln`];
  expect([packJson(json), packJws(jws)]).toEqual([json, jws]);
});

test("rows that were stored still unpack, so the dictionary has not changed", () => {
  for (const [packed, jws] of stored.entries) expect(unpackJws(packed)).toBe(jws);
  for (const [packed, json] of stored.answers) expect(unpackJson(packed)).toBe(json);
  expect(unpackJson(stored.dictionary[0])).toBe(stored.dictionary[1]);
});

test("a receipt and its stored answer take under half of their size, and come back as they were", async () => {
  const site = await startGateway();
  const { admin, grant } = await newTenant(site);
  await grant("root", "a");
  const evaluate = () => admin.evaluate(READ, { idempotencyKey: "once" });
  const { receipt, ...answer } = await evaluate();
  const sql = "SELECT length(jws), length(answer) FROM ledger, replays WHERE kind = 'decision'";
  const [[[ofReceipt, ofAnswer]]] = await site.database.batch([{ sql }], "read");
  expect(ofReceipt).toBeLessThan(receipt.length / 2);
  expect(ofAnswer).toBeLessThan(JSON.stringify(answer).length / 2);
  expect(await evaluate()).toEqual({ ...answer, receipt });
  expect((await admin.entries({ start: answer.seq })).entries.at(-1).receipt).toBe(receipt);
});
