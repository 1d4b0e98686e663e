/** What may still be written as the database's disk fills. Taking authority away always may. */
import { ApiError } from "../wire/api-error.ts";

/** At `low` nothing new is decided. At `reserve` the rest of the space is kept for people. */
export type DiskSpace = "plenty" | "low" | "reserve";

/** The entries that an agent can cause without end. */
const NEW_WORK = [
  "decision",
  "dry_run",
  "approval.requested",
  "anchor",
  "delegation.granted",
  "key.exchanged",
];

const REFUSED_KINDS: Record<DiskSpace, string[]> = {
  plenty: [],
  low: NEW_WORK,
  reserve: [...NEW_WORK, "agent.created", "redemption", "outcome", "outcome.claimed"],
};

export function diskFull(): ApiError {
  const message =
    "The gateway's disk is nearly full, so it has stopped deciding. Revoking and freezing still work. Ask its operator to free space.";
  return new ApiError("DISK_FULL", message, { retry_after: 30 });
}

export function checkSpaceFor(kind: string, space: DiskSpace): void {
  if (REFUSED_KINDS[space].includes(kind)) throw diskFull();
}
