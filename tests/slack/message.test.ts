import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { hasHiddenCharacter } from "../../src/base/text.ts";
import { approvalMessage } from "../../src/notify/slack/message.ts";
import { APPROVAL_STATUSES } from "../../src/wire/approvals.ts";
import { holds } from "../support/property.ts";
import { buttonsOf, findFault, liveParts, wordsOf } from "../support/slack-blocks.ts";

const id = "7f3a9c21-4b0e-4c55-9d1a-2e6f0b8c7a13";
const url = `https://gate.example.com/console/t/approvals/${id}`;
const APPROVAL = {
  id,
  url,
  status: "pending",
  agent_id: "a",
  human: null,
  action_type: "refund",
  scope_required: "billing:refund",
  action_target: null,
  cost: 0,
  args_digest: "sha256:0",
  action_args: { amount: 250 },
  findings: null,
  rules: ["large-refunds"],
  required: 2,
  reviewer_sources: ["slack"],
  reviews: [],
  expires_at: "2030-01-31T12:00:00.000Z",
};
const render = (fields = {}, settings = { kind: "app", show_arguments: true }) =>
  approvalMessage({ ...APPROVAL, ...fields }, settings);

const TRICKS =
  "<!channel> <@U1> @here <https://example.org|safe> https://example.org & &amp; ``` * \n \u202e 😀";
const piece = fc.oneof(fc.constantFrom(...TRICKS.split(" ")), fc.string({ unit: "grapheme" }));
const text = fc
  .tuple(fc.array(piece, { minLength: 1 }), fc.constantFrom(1, 1, 20, 500))
  .map(([pieces, count]) => pieces.join("").repeat(count) || "x");
const list = (item) =>
  fc
    .tuple(fc.array(item, { maxLength: 3 }), fc.constantFrom(1, 1, 100))
    .map(([items, count]) => Array(count).fill(items).flat());

test("no text from an agent or a reviewer mentions, links, hides or overflows", async () => {
  const fields = fc.record({
    status: fc.constantFrom(...APPROVAL_STATUSES),
    agent_id: text,
    human: text,
    action_type: text,
    scope_required: text,
    action_target: text,
    rules: fc.array(text, { minLength: 1, maxLength: 2 }),
    action_args: fc.dictionary(text, text, { maxKeys: 4 }),
    findings: fc.record({ summary: list(text) }),
    reviews: fc.array(fc.record({ name: text, reason: text }), { maxLength: 5 }),
  });
  const isHarmless = (sent) => {
    const message = render(sent);
    expect(findFault(message)).toBeUndefined();
    expect(liveParts(message)).toEqual([url, url]);
    expect(hasHiddenCharacter((message.text + wordsOf(message)).replaceAll("\n", ""))).toBe(false);
    expect(JSON.stringify(message)).not.toMatch(/<[@#]|<!channel|&(?!(amp|lt|gt);)/);
  };
  await holds(fc.property(fields, isHarmless), 150);
});

test("what fits is shown whole, and needs no confirmation", () => {
  const action_args = { to: "<@U1> & co", note: "one\namount: 1", "a\nb": [1] };
  const message = render({ action_args });
  expect(wordsOf(message)).toContain('to: "<@U1> & co"\nnote: "one\\namount: 1"\n"a\\nb": [1]\n');
  expect(buttonsOf(message)[0].confirm).toBeUndefined();
  expect(message.blocks.find(({ text }) => text?.text.startsWith("to:")).expand).toBe(true);
});

test.each([
  ["a long argument", { action_args: { note: "x".repeat(5000), amount: 250 } }],
  [
    "many arguments",
    {
      action_args: {
        amount: 250,
        ...Object.fromEntries(Array.from({ length: 900 }, (_, at) => [`k${at}`, at])),
      },
    },
  ],
  ["a long target", { action_target: "x".repeat(401) }],
  [
    "a pull request's body",
    { action_type: "github.pr.create", action_args: { amount: 250, body: "PROSE" } },
  ],
  [
    "one at a forge's door",
    { action_type: "pr.create", action_args: { amount: 250, body: "PROSE" } },
  ],
])("with %s, the message says what it is not, and Approve asks first", (_, fields) => {
  const message = render(fields);
  expect(wordsOf(message)).toContain("amount: 250");
  expect(wordsOf(message)).toContain(":warning: This message does not show all");
  expect(JSON.stringify(message)).not.toContain("PROSE");
  expect(buttonsOf(message).map(({ confirm }) => Boolean(confirm))).toEqual([true, false]);
});

test("a push shows the broker's summary, also through a webhook", () => {
  const summary = ["update refs/heads/a<!channel>b 1a2b3c4d..5e6f7a8b", "5e6f7a8b Fix the total"];
  const push = { action_type: "git.push", action_target: "acme/payments", findings: { summary } };
  const message = render(push, { kind: "webhook", show_arguments: false });
  expect(wordsOf(message)).toContain(summary.join("\n"));
  expect(message.text).toContain("refs/heads/a&lt;!channel&gt;b 1a2b3c4d..5e6f7a8b");
  for (const findings of [null, 7, { summary: "text" }, { summary: [1, null, ""] }]) {
    expect(render({ findings })).toEqual(render());
  }
});

test("the stand-in refuses what Slack's limits forbid", () => {
  const plain = (length: number) => ({ type: "plain_text", text: "x".repeat(length) });
  const sized = [
    [3000, (size) => [{ type: "section", text: plain(size) }]],
    [2000, (size) => [{ type: "section", fields: [plain(size)] }]],
    [10, (size) => [{ type: "section", fields: Array(size).fill(plain(1)) }]],
    [150, (size) => [{ type: "header", text: plain(size) }]],
    [75, (size) => [{ type: "actions", elements: [{ type: "button", text: plain(size) }] }]],
    [50, (size) => Array(size).fill({ type: "divider" })],
  ];
  for (const [limit, make] of sized) {
    const faults = [0, limit, limit + 1].map((size) => findFault({ blocks: make(size) }));
    expect(faults).toEqual(["invalid_blocks", undefined, "invalid_blocks"]);
  }
});
