/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** An entry's claims in words. Kinds and claims that this release does not know are shown too. */
import { plural } from "../../base/text.ts";
import type { Entry } from "../../proof/entry.ts";
import { asJson } from "./exhibit.tsx";
import { number } from "./format.ts";
import { Badge, Code, Facts, Text, type Tone } from "./parts.tsx";

const LONGEST_LINE = 200;

/** The claims that a list leaves out: the envelope, ids and digests. */
const QUIET =
  /^(kind|seq|id|time|actor|prev|public_key|policy|(?!.*agent|target).*_(id|digest|hash))$/;

const KINDS: Record<string, [label: string, Tone]> = {
  "approval.requested": ["Requested", "quiet"],
  dry_run: ["Dry run", "quiet"],
  redemption: ["Redeemed", "quiet"],
  outcome: ["Outcome", "quiet"],
  "outcome.claimed": ["Outcome", "quiet"],
  revocation: ["Revoked", "bad"],
  "tenant.frozen": ["Frozen", "bad"],
  "review.withdrawn": ["Withdrawn", "warn"],
};

export function labelOf({ kind, verdict, effective_verdict, code }: Entry): [label: string, Tone] {
  if (kind === "review") return verdict === "approve" ? ["Approved", "good"] : ["Rejected", "bad"];
  if (kind !== "decision") return KINDS[kind] ?? ["Change", "quiet"];
  if (code === "REQUIRE_APPROVAL" && effective_verdict === "deny") return ["Held", "warn"];
  if (effective_verdict === "deny") return ["Denied", "bad"];
  return verdict === "deny" ? ["Let through", "warn"] : ["Permitted", "info"];
}

export function Kind({ entry }: { entry: Entry }) {
  const [label, tone] = labelOf(entry);
  return <Badge tone={tone}>{label}</Badge>;
}

const textOf = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value);

/** Cuts a line for a list, and marks the cut. The entry's own page shows everything. */
function shorten(parts: unknown[], separator = " "): string {
  const line = parts.filter(Boolean).map(textOf).join(separator);
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE).toWellFormed()}…` : line;
}

/** A receipt's `reason_code` is a bare word for these. */
const SENTENCES: Record<string, string> = {
  guard_high_risk_unsigned: "The scope is high-risk, so it needs an allow rule or an approval",
  agent_suspended: "The agent is suspended",
  scope_restricted: "The agent is restricted from this scope",
  tenant_frozen: "The tenant is frozen",
};

const LINK_FAULTS: Record<string, string> = {
  inactive_delegation: "was revoked",
  expired_delegation: "has expired",
  agent_revoked: "comes from an agent that was revoked",
  agent_suspended: "comes from an agent that is suspended",
  scope_restricted: "comes from an agent that is restricted from this scope",
};

/** What replaces "No active delegation" where the code tells why there is none. */
const ENDINGS: Record<string, string> = {
  DELEGATION_REVOKED: "The delegation for this was revoked",
  DELEGATION_EXPIRED: "The delegation for this has expired",
};

/** In words, and without the verdict that a denial's reason starts with, since a badge gives that. */
export function reasonOf({ code, reason_code, reason }: Partial<Entry>): string {
  if (code === "EMERGENCY_BLOCK")
    return "The rules permit this, but the mode is emergency, which lets only low-risk reads through";
  const text = `${reason_code ?? reason ?? ""}`.replace(/^Denied: /, "");
  if (!reason_code) return text;
  if (Object.hasOwn(SENTENCES, text)) return `${SENTENCES[text]}`;
  return text
    .replace(/^No active delegation for agent/, (same) => ENDINGS[`${code}`] ?? same)
    .replace(
      /Delegation authority chain is invalid \(code=(\w+), hop=(\d+)\)/,
      (same, fault, hop) => {
        const which =
          hop === "1"
            ? "The agent's delegation"
            : `The delegation ${plural(hop - 1, "step")} above the agent's own`;
        return Object.hasOwn(LINK_FAULTS, fault) ? `${which} ${LINK_FAULTS[fault]}` : same;
      },
    );
}

export function describe(entry: Entry): [subject: string, rest: string, detail: string] {
  const { kind, agent_id, action_type, reviewer, cost, approved_by } = entry;
  if (action_type) {
    const approvers = Array.isArray(approved_by) && approved_by.join(", ");
    const detail = [
      reviewer && `for ${agent_id}`,
      Number(cost) > 0 && `cost ${number(Number(cost))}`,
      approvers && `approved by ${approvers}`,
      reasonOf(entry),
    ];
    const action = shorten([action_type, entry.target ?? entry.action_target]);
    return [`${reviewer ?? agent_id}`, action, shorten(detail, " · ")];
  }
  const claims = Object.entries(entry)
    .filter(([name, value]) => !QUIET.test(name) && value !== null && value !== "")
    .map(([name, value]) => `${name} ${textOf(value)}`);
  return [kind, "", shorten(claims, " · ")];
}

/** Every claim that has a value, by its name in the receipt. */
export function Claims({ entry }: { entry: Entry }) {
  const show = (value: unknown) => (
    <code>
      <Text lines>{typeof value === "string" ? value : asJson(value)}</Text>
    </code>
  );
  const known = Object.entries(entry).filter(([, value]) => value !== null);
  return (
    <div class="claims">
      <Facts of={known.map(([name, value]) => [<Code>{name}</Code>, show(value)])} />
    </div>
  );
}
