import { type GitLimits, SERVER_LIMITS, WORKER_LIMITS } from "../../git/limits.ts";

const MIB = 1024 * 1024;

/** What one instance of the broker takes on. docs/reference/git-broker.md lists the caps. */
export interface BrokerLimits extends GitLimits {
  /** Memory for the pushes that are arriving, being inspected or being forwarded. */
  activeBytes: number;
  /** Memory for pushes that wait for people. It is separate, so that they cannot crowd out others. */
  heldBytes: number;
  /** Pushes inspected at one time. The rest wait their turn. */
  inspections: number;
  fetchRequestBytes: number;
  /** How long a push may take to arrive, and then how long upstream may take to accept it. */
  transferSeconds: number;
}

export const SERVER: BrokerLimits = {
  ...SERVER_LIMITS,
  activeBytes: 320 * MIB,
  heldBytes: 320 * MIB,
  inspections: 4,
  fetchRequestBytes: 10 * MIB,
  transferSeconds: 600,
};

export const WORKER: BrokerLimits = {
  ...SERVER,
  ...WORKER_LIMITS,
  activeBytes: 20 * MIB,
  heldBytes: 20 * MIB,
  inspections: 1,
  fetchRequestBytes: 2 * MIB,
};

export const SECONDS = {
  inspection: 60,
  /** How long upstream may take to begin an answer. The rest of it has no deadline. */
  firstByte: 60,
  keepAlive: 2,
} as const;

export function limitsOfRuntime(): BrokerLimits {
  return navigator.userAgent === "Cloudflare-Workers" ? WORKER : SERVER;
}
