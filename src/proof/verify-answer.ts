import { canonicalize, digest } from "./canonical.ts";
import { type Entry, verifyReceipt } from "./entry.ts";
import { InvalidEvidence } from "./invalid.ts";
import type { KeySet } from "./keys.ts";

/** Checks a saved answer of the gateway. Its receipt signs the digest of all its other fields. */
export function verifyAnswer(answer: { receipt: string }, keys: KeySet): Entry {
  const { receipt, ...fields } = answer;
  const entry = verifyReceipt(receipt, keys);
  if (Object.keys(fields).length === 0 || digest(fields) === entry.answer_digest) return entry;

  const differs = ([name, value]: [string, unknown]): boolean =>
    Object.hasOwn(entry, name) && canonicalize(value) !== canonicalize(entry[name]);
  const [name] = Object.entries(fields).find(differs) ?? [];
  const detail = name ? `: the signed ${name} is ${JSON.stringify(entry[name])}` : "";
  throw new InvalidEvidence("ANSWER_CHANGED", `The answer is not the one that was signed${detail}`);
}
