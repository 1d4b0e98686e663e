/** Block Kit's documented limits, and what Slack would make live in a message. */
import * as v from "valibot";

const upTo = (length: number) => v.pipe(v.string(), v.minLength(1), v.maxLength(length));
const listOf = (item, most: number) => v.pipe(v.array(item), v.minLength(1), v.maxLength(most));
const plain = (length: number) =>
  v.strictObject({
    type: v.literal("plain_text"),
    text: upTo(length),
    emoji: v.optional(v.boolean()),
  });
const text = (length: number) =>
  v.variant("type", [
    plain(length),
    v.strictObject({
      type: v.literal("mrkdwn"),
      text: upTo(length),
      verbatim: v.optional(v.boolean()),
    }),
  ]);
const block = (type: string, entries) =>
  v.strictObject({ type: v.literal(type), block_id: v.optional(upTo(255)), ...entries });

const Button = v.strictObject({
  type: v.literal("button"),
  text: plain(75),
  action_id: v.optional(upTo(255)),
  value: v.optional(upTo(2000)),
  url: v.optional(upTo(3000)),
  style: v.optional(v.picklist(["primary", "danger"])),
  confirm: v.optional(
    v.strictObject({ title: plain(100), text: plain(300), confirm: plain(30), deny: plain(30) }),
  ),
});

const Blocks = listOf(
  v.union([
    block("header", { text: plain(150) }),
    block("section", {
      text: text(3000),
      fields: v.optional(listOf(text(2000), 10)),
      expand: v.optional(v.boolean()),
    }),
    block("section", { fields: listOf(text(2000), 10) }),
    block("context", { elements: listOf(text(3000), 10) }),
    block("actions", { elements: listOf(Button, 25) }),
    block("divider", {}),
  ]),
  50,
);

/** The error that Slack would answer with, if any. */
export function findFault({ text, blocks }) {
  if (!text && !blocks) return "no_text";
  if (Buffer.byteLength(text ?? "") > 4000) return "msg_too_long";
  return blocks && !v.is(Blocks, blocks) ? "invalid_blocks" : undefined;
}

function textObjects(value) {
  if (typeof value !== "object" || value === null) return [];
  return typeof value.text === "string" ? [value] : Object.values(value).flatMap(textObjects);
}

/** What a person reads in the blocks, a line for each text object. */
export function wordsOf({ blocks }) {
  const written = textObjects(blocks).map((object) => object.text);
  return written
    .join("\n")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}

/** Every link and mention, in the blocks or the fallback. Dates are neither. */
export function liveParts({ text = "", blocks }) {
  const marked = textObjects(blocks).filter(({ type }) => type === "mrkdwn");
  return [{ text }, ...marked].flatMap((object) => {
    const pattern = object.verbatim ? /<[^|>]+/g : /<[^|>]+|\w+:\/\/\S+|(?<![a-z\d])@\w+/gi;
    const parts = object.text.match(pattern) ?? [];
    return parts.map((part) => part.replace("<", "")).filter((part) => !part.startsWith("!date^"));
  });
}

export function buttonsOf({ blocks = [] }) {
  return blocks.filter(({ type }) => type === "actions").flatMap(({ elements }) => elements);
}
