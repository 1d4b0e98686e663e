/** Reads a policy in YAML or JSON, and places each fault on its line. */

import * as v from "valibot";
import { type Document, isMap, isNode, LineCounter, parseDocument, visit } from "yaml";
import { type Finding, findPolicyFaults } from "../policy/check.ts";
import { GatehouseError, messageOf } from "../wire/errors.ts";
import { findJsonFault, isObject } from "../wire/json.ts";
import { LIMITS } from "../wire/limits.ts";
import { findPasted } from "../wire/pasted.ts";
import { Case, PolicyFile } from "../wire/policy-file.ts";
import { type Policy, Rule } from "../wire/rules.ts";
import { EXIT } from "./exit.ts";
import { readText } from "./read-file.ts";

export interface ReadPolicy {
  policy: Policy;
  tests: Case[];
  /** `FILE:LINE` of a path's value, or of the nearest one around it that exists. */
  locate(path: Finding["path"]): string;
}

const QUOTE_IT =
  "Put a value that starts with * or ! or @, or holds a colon and a space, in quotes";

function refuse(faults: string[]): never {
  process.exitCode = EXIT.refused;
  const more = faults.length > 20 ? [`and ${faults.length - 20} more`] : [];
  throw new GatehouseError("POLICY_INVALID", [...faults.slice(0, 20), ...more].join("\n"));
}

function offsetOf(document: Document, path: Finding["path"]): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const pair = isMap(parent) && parent.items.find(({ key }) => String(key) === path.at(-1));
  const node = pair ? pair.key : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

function findingOf({ path = [] as never, message }: v.BaseIssue<unknown>): Finding {
  const keys = path.map(({ key }) => key as string | number);
  if (!message.startsWith("is not a key")) return { path: keys, problem: message };
  const { entries } = keys.length === 1 ? PolicyFile : keys[0] === "rules" ? Rule : Case;
  return { path: keys, problem: `${message}. The keys are: ${Object.keys(entries).join(", ")}` };
}

export function parsePolicy(text: string, file: string): ReadPolicy {
  const lineCounter = new LineCounter();
  // The parser would let a comment run on past a lone carriage return.
  const source = text.replace(/\r\n?/g, "\n");
  const document = parseDocument(source, {
    lineCounter,
    merge: true,
    prettyErrors: false,
  });
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const locate = (path: Finding["path"]): string => at(offsetOf(document, path));
  const describe = ({ path, problem }: Finding): string =>
    `${locate(path)}: ${path.findLast((key) => typeof key === "string") ?? "the file"} ${problem}`;

  // A warning counts: YAML reads the start of `!has(args.x)` as a tag, and drops it.
  const [unreadable] = [...document.errors, ...document.warnings];
  if (unreadable) {
    const needsQuotes = /ALIAS|TAG|SCALAR_START|BLOCK_AS_IMPLICIT/.test(unreadable.code);
    const [offset] = unreadable.pos;
    const cause = findPasted(source, offset) ?? unreadable.message;
    refuse([`${at(offset)}: ${cause}${needsQuotes ? `. ${QUOTE_IT}` : ""}`]);
  }
  visit(document, {
    // So is the `! ` of `! has(args.x)`, with no warning.
    Scalar: (_, { tag, range }) =>
      void (tag === "!" && refuse([`${at(range?.[0] ?? 0)}: ${QUOTE_IT}`])),
  });
  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    refuse([`${file}: ${messageOf(error)}. ${QUOTE_IT}`]);
  }
  const shapeless = findJsonFault(value);
  if (shapeless) refuse([`${file}: the file ${shapeless}`]);
  if (!isObject(value)) refuse([`${file}:1: a policy starts with "rules:", and then lists them`]);

  const { issues, output } = v.safeParse(PolicyFile, value, { abortPipeEarly: true });
  if (issues) refuse(issues.map(findingOf).map(describe));
  const { rules, maxPending, tests } = output as v.InferOutput<typeof PolicyFile>;
  const policy = { rules, maxPending };
  const faults = findPolicyFaults(policy);
  if (faults.length > 0) refuse(faults.map(describe));
  return { policy, tests, locate };
}

export async function readPolicyFile(path: string): Promise<ReadPolicy> {
  return parsePolicy(await readText(path, LIMITS.bodyBytes), path);
}
