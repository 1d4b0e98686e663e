/** Whether what was let through a moment ago would still be. */
import type { Verdict } from "../wire/decisions.ts";
import type { Mode } from "../wire/fields.ts";
import { findAuthority } from "./authority.ts";
import {
  type Agent,
  type Chain,
  describeFault,
  findFault,
  findRestricted,
  isWithdrawal,
} from "./chain.ts";
import { applyMode, riskOf } from "./modes.ts";

export interface Permit {
  verdict: Verdict;
  reason_code: string | null;
  scopes: string[];
}

export interface Present {
  agent: Agent;
  /** The chain that the decision named. */
  chain: Chain | null;
  /** All of the agent's inbound chains. */
  chains: Iterable<Chain>;
  mode: Mode;
  now: number;
}

/** What has since taken the permit away, as a sentence; or null. */
export function findWithdrawal(permit: Permit, present: Present): string | null {
  const { verdict, reason_code, scopes } = permit;
  const { agent, chain, chains, mode, now } = present;
  if (agent.status === "revoked" || agent.status === "suspended") return `Agent ${agent.status}`;
  const restricted = findRestricted(agent, scopes);
  if (restricted) return `Scope "${restricted}" restricted by posture`;

  const fault = chain && findFault(chain, scopes, now);
  if (fault && (verdict === "permit" || isWithdrawal(fault))) return describeFault(fault);
  if (verdict === "deny") {
    const { violations } = findAuthority(chains, { scopes, cost: 0 }, now);
    const binding = violations.find((violation) => violation.binding);
    if (binding) return binding.text;
  }
  const risk = riskOf(scopes, reason_code ? [reason_code] : []);
  return applyMode(verdict, mode, risk).enforced ? `The mode is now ${mode}` : null;
}
