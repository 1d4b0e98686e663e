/** What a push that needs approval prints. */

import { shellWord } from "../../base/text.ts";
import type { Approval } from "../../wire/approvals.ts";
import type { Answer } from "../../wire/decisions.ts";
import { SOURCES } from "../../wire/rules.ts";
import type { Update } from "./judge.ts";
import { Rejection } from "./rejection.ts";

export function describeApproval(approval: Approval, { reason, hint = "" }: Answer): string[] {
  const { reviewers, reviewer_sources, human, reviews, url } = approval;
  const who = [
    reviewers.map((list) => list.join(" or ")).join(", who is also ") || "any reviewer",
    human && `other than ${human}`,
    reviewer_sources.length < SOURCES.length && `through ${reviewer_sources.join(" or ")}`,
  ];
  return [
    `This push ${reason.replace(/^Denied: Needs/, "needs")}.`,
    /^.* denied the last request for this .*\)\./.exec(hint)?.[0],
    `  Who:    ${who.filter(Boolean).join(", ")}`,
    reviews[0] && `  So far: ${reviews.map(({ name }) => name).join(", ")}`,
    `  Review: ${url}`,
  ].filter((line) => line !== undefined);
}

/** The commands name objects by id, so that they do the same in any clone, whatever its branches. */
function describeRetry(approval: Approval, updates: Update[], hasOptions: boolean): string[] {
  const command = (...words: string[]): string => `  git ${words.map(shellWord).join(" ")}`;
  const tips = [...new Set(updates.flatMap((update) => update.new ?? []))];
  const leases = updates.flatMap(({ ref, operation, old }) =>
    operation === "force" ? `--force-with-lease=${ref}:${old}` : [],
  );
  const refspecs = updates.map((update) => `${update.new ?? ""}:${update.ref}`);
  const parked = tips.map((id, index) => `${id}:refs/heads/BRANCH${index === 0 ? "" : index + 1}`);
  const keep = "Keep the work on a branch that you may push to:";
  const options = hasOptions ? ", with the same push options" : "";
  return [
    ...(tips[0] ? [keep, command("push", "origin", ...parked)] : []),
    `Once it is approved, and until ${approval.expires_at}, run this in any clone${options}:`,
    ...(tips[0] ? [command("fetch", "origin", ...tips)] : []),
    command("push", ...leases, "origin", ...refspecs),
  ];
}

/** Ends a push whose request is still open, and says how to use the approval once it is given. */
export function comeBackLater(
  approval: Approval,
  updates: Update[],
  hasOptions: boolean,
  lines: string[],
): Rejection {
  const { id, required, url } = approval;
  return new Rejection({
    code: "REQUIRE_APPROVAL",
    status: 403,
    lines: [...lines, ...describeRetry(approval, updates, hasOptions)],
    reasonFor: () => `needs approval ${id.slice(0, 8)}`,
    details: { requestId: id, requiredApprovals: required, url },
  });
}
