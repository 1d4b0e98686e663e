import { afterEach, expect, test } from "bun:test";
import * as fc from "fast-check";
import { stringify } from "yaml";
import schema from "../../docs/policy.schema.json";
import { policySchema } from "../../src/cli/policy.ts";
import { parsePolicy } from "../../src/cli/policy-file.ts";
import { runCase } from "../../src/policy/cases.ts";
import { compilePolicy } from "../../src/policy/rules.ts";
import { holds } from "../support/property.ts";

afterEach(() => {
  process.exitCode = 0;
});

const RULE = "rules:\n  - id: one\n    effect: deny\n";

test.each([
  [`${RULE}    acton: x`, "p:4: acton is not a key of a rule. The keys are: id, effect"],
  [`${RULE}  - id: one\n    effect: deny`, 'p:4: id repeats "one"'],
  [`${RULE}\n    when: args.amount >`, "p:5: when is not a valid expression"],
  [`${RULE}    when: amount > 1`, "Unknown variable: amount"],
  [`${RULE}    when: !has(args.x) || true`, "p:4"],
  [`${RULE}    when: ! has(args.x)`, "p:4: Put a value"],
  [`${RULE}    when:`, "p:4: when must be a string"],
  [`${RULE}    action: *`, "in quotes"],
  [`${RULE}    effect: allow`, "p:4: Map keys must be unique"],
  [`${RULE}    action:\n      - a\n      - 7`, "p:6: action must be a string"],
  [`${RULE}---\n${RULE}`, "p:4: Source contains multiple documents"],
  ["rules:\n  - id: one", "p:2: effect is required"],
  ['{\n "rules": [\n  {"id": "a", "effect": "block"}\n ]\n}', "p:3: effect must be one of"],
  [`\`\`\`yaml\n${RULE}\`\`\``, "p:1: this is a Markdown fence"],
  ["", 'starts with "rules:"'],
  ["rules: &a [*a]", "nested more than"],
])("fault %# is placed on its line", (text, message) => {
  expect(() => parsePolicy(text, "p")).toThrow(message);
});

test("YAML and JSON, however indented and with any line ends, give the same policy", async () => {
  const rule = fc.record({
    effect: fc.constantFrom("allow", "deny"),
    description: fc.string(),
    action: fc.constantFrom("*", "a:*", ["no", "1"]),
  });
  await holds(
    fc.property(
      fc.array(rule, { maxLength: 3 }),
      fc.constantFrom(1, 4, "\t"),
      fc.constantFrom("\n", "\r\n", "\n\n"),
      (some, indent, end) => {
        const policy = { rules: some.map((one, index) => ({ id: `${index}`, ...one })) };
        for (const text of [
          JSON.stringify(policy, null, indent),
          stringify(policy, { lineWidth: 0 }),
        ]) {
          expect(parsePolicy(text.replaceAll("\n", end), "p").policy).toEqual(policy);
        }
      },
    ),
    100,
  );
});

test("a case fails on each thing that it states", () => {
  const rules = [
    { id: "r", effect: "approval", agent: "lead", ref: "refs/heads/main", approvals: 2, cost: 5 },
  ];
  const right = {
    name: "n",
    action: "git.push",
    grantors: ["lead"],
    ref: "refs/heads/main",
    expect: "approval",
    rules: ["r"],
    approvals: 2,
    charged: 5,
  };
  const wrong = [
    { expect: "deny" },
    { rules: [] },
    { approvals: 1 },
    { charged: 0 },
    { grantors: [] },
  ];
  const tests = [right, ...wrong.map((change) => ({ ...right, ...change }))];
  const read = parsePolicy(JSON.stringify({ rules, tests }), "p");
  const passes = read.tests.map((one) => runCase(compilePolicy(read.policy), one) === null);
  expect(passes).toEqual([true, false, false, false, false, false]);
});

test("docs/policy.schema.json is what `gatehouse policy schema` prints", () => {
  expect(schema).toEqual(policySchema());
});
