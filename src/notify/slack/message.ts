/** The message about a request for approval, as a pure function of that request. */
import { Buffer } from "node:buffer";
import { plural } from "../../base/text.ts";
import {
  type ApprovalInFull,
  type ApprovalStatus,
  countApprovals,
  isOpen,
} from "../../wire/approvals.ts";
import { isObject } from "../../wire/json.ts";
import type { SlackSettings } from "../../wire/slack.ts";
import { CUT, context, defuse, fit, type Message, markup, plain, section } from "./blocks.ts";

const HEADINGS: Record<ApprovalStatus, string> = {
  pending: "Approval needed",
  approved: "Approved",
  consumed: "Approved and used",
  denied: "Denied",
  expired: "Expired",
  superseded: "Superseded by a policy change",
};

const PARTIAL = "This message does not show all of the request. The review page does.";
const SECTION = 2900;

/**
 * Fits as many of the lines as it can into `limit` characters. Each line is cut separately, so that
 * a long one cannot push out the others.
 */
function fitLines(lines: string[], limit: number): string {
  const share = Math.max(120, Math.floor(limit / lines.length) - 1);
  const shown: string[] = [];
  let room = limit;
  for (const line of lines) {
    const fitted = fit(line, share);
    room -= fitted.length + 1;
    if (room < 0) return [...shown, `${lines.length - shown.length} more${CUT}`].join("\n");
    shown.push(fitted);
  }
  return shown.join("\n");
}

function factsOf(approval: ApprovalInFull): [label: string, value: string][] {
  const { agent_id, human, action_target, scope_required, cost, rules } = approval;
  const facts: [string, string | null][] = [
    ["Agent", human ? `${agent_id}, acting for ${human}` : agent_id],
    ["Target", action_target],
    ["Scope", scope_required],
    ["Cost", cost > 0 ? String(cost) : null],
    ["Rule", rules.join(", ")],
  ];
  return facts.flatMap(([label, value]) => (value?.trim() ? [[label, fit(value, 400)]] : []));
}

function summaryOf({ findings }: ApprovalInFull): string[] {
  const summary = isObject(findings) && Array.isArray(findings.summary) ? findings.summary : [];
  return summary.filter((line) => typeof line === "string" && line.trim() !== "");
}

/** The lines to show, and whether any argument is kept back. */
function argumentsOf(approval: ApprovalInFull, isShown: boolean): [string[], boolean] {
  const all = Object.entries(approval.action_args ?? {});
  // The broker's summary stands in for a push's arguments. Its diff is on the review page.
  if (approval.action_type === "git.push" && summaryOf(approval).length > 0) return [[], true];
  // A pull request's description is left out, since an agent could use it to persuade the reviewer.
  const isProse = (name: string): boolean =>
    /^(git(hub|lab)\.|pr\.(create|update)$)/.test(approval.action_type) &&
    /^(body|description)$/.test(name);
  const shown = all.filter(([name]) => isShown && !isProse(name));
  const line = ([name, value]: [string, unknown]): string =>
    `${/^[\w.-]+$/.test(name) ? name : JSON.stringify(name)}: ${JSON.stringify(value)}`;
  const hasOnlyDigest = approval.args_digest !== null && approval.action_args === null;
  return [shown.map(line), shown.length < all.length || hasOnlyDigest];
}

function reviewsOf({ reviews }: ApprovalInFull): string[] {
  return reviews.map(({ name, source, verdict, reason }) => {
    const line = `${verdict === "approve" ? "✓ Approved" : "✗ Denied"} by ${name} (${source})`;
    return reason ? `${line}: ${reason}` : line;
  });
}

function warningsOf({ earlier_denial: denial, obstacle }: ApprovalInFull): string[] {
  const reason = denial?.reason ?? "no reason given";
  return [
    obstacle && `As things stand, no permit will follow. ${obstacle}.`,
    denial && `${denial.name} denied the same request before: ${reason}`,
  ].flatMap((line) => (line ? fit(line, 1400) : []));
}

function buttons(id: string, isPartial: boolean): object {
  const confirm = {
    title: plain("Approve what is not shown?"),
    text: plain(PARTIAL),
    confirm: plain("Approve all of it"),
    deny: plain("Cancel"),
  };
  const button = (action_id: string, label: string, style: string): object => ({
    type: "button",
    action_id,
    value: id,
    text: plain(label),
    style,
  });
  const approve = { ...button("approve", "Approve", "primary"), ...(isPartial && { confirm }) };
  return { type: "actions", elements: [approve, button("deny", "Deny", "danger")] };
}

export function approvalMessage(
  approval: ApprovalInFull,
  { kind, show_arguments }: Pick<SlackSettings, "kind" | "show_arguments">,
): Message {
  const { id, url, status, required, expires_at } = approval;
  const heading = `${HEADINGS[status]}: ${fit(approval.action_type, 110)}`;
  const facts = factsOf(approval);
  const summary = summaryOf(approval);
  const [args, isKeptBack] = argumentsOf(approval, show_arguments);
  const details: [label: string, text: string][] = [
    ["Found by the gateway", fitLines(summary, SECTION)],
    ["Arguments, as the agent sent them", fitLines(args, SECTION)],
  ];
  const isPartial = isKeptBack || `${heading}${facts}${details}`.includes(CUT);
  const reviews = fitLines(reviewsOf(approval), 1500);

  const count = `${countApprovals(approval)} of ${plural(required, "approval")}`;
  const seconds = Math.floor(Date.parse(expires_at) / 1000);
  const expiry = `expires <!date^${seconds}^{date_short_pretty} at {time}|${expires_at}>`;
  const isClickable = kind === "app" && approval.reviewer_sources.includes("slack");
  const link = `<${url}|${status === "pending" ? "Review" : "See"} request ${id.slice(0, 8)}>`;

  const blocks = [
    { type: "header", text: plain(heading) },
    ...warningsOf(approval).map((line) => section(plain(line))),
    {
      type: "section",
      fields: facts.flatMap(([label, value]) => [markup(`*${label}*`), plain(value)]),
    },
    ...details.flatMap(([label, text]) => (text ? [context(label), section(plain(text))] : [])),
    isPartial && context(`:warning: ${PARTIAL}`),
    reviews && section(plain(reviews)),
    section(markup([`*${link}*`, count, isOpen(status) && expiry].filter(Boolean).join("  ·  "))),
    isClickable && status === "pending" && buttons(id, isPartial),
  ];
  const lines = [heading, ...facts.map((fact) => fact.join(": ")), fitLines(summary, 700)];
  const theirs = lines.filter(Boolean).map(defuse);
  // Slack states this limit in characters in one place, and in bytes in another.
  while (Buffer.byteLength(theirs.join("\n")) > 3000) theirs.pop();
  return {
    text: `${theirs.join("\n")}\nRequest ${id}: ${count}${isOpen(status) ? `, expires ${expires_at}` : ""}\n${url}`,
    blocks: blocks.filter((block) => isObject(block)),
  };
}

/**
 * The message with the daily checkpoint. The note is in a code block, so that it can be copied
 * unchanged.
 */
export function checkpointMessage(checkpoint: string, size: number): Message {
  const heading = `Ledger checkpoint at ${size} entries`;
  const use =
    "Save it in a file. `gatehouse verify EXPORT --since FILE` detects rewritten history.";
  const code = `\`\`\`\n${checkpoint}\`\`\``;
  return {
    text: `${heading}\n${code}`,
    blocks: [section(markup(`*${heading}*\n${code}`)), context(use)],
  };
}
