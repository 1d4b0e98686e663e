/** Gets a push its permit. While people decide it keeps the push open, or says how to come back. */
import type { Observation } from "../../gateway/actions/evaluate.ts";
import { inProcess } from "../../gateway/actions/in-process.ts";
import { FindingsNeeded } from "../../gateway/approvals/ask.ts";
import { presentApproval, readStatus } from "../../gateway/approvals/read.ts";
import { type OpenRepository, openRepository } from "../../gateway/resources/repositories.ts";
import type { Push } from "../../git/push.ts";
import type { PermitGateway } from "../../permit/gateway.ts";
import { begin, type Permit } from "../../permit/permit.ts";
import { Refusal } from "../../permit/refusal.ts";
import type { Approval } from "../../wire/approvals.ts";
import type { PushLeases } from "./capacity.ts";
import { checkOptions, explainParts, type InspectedPush } from "./judge.ts";
import { comeBackLater, describeApproval } from "./notices.ts";
import { denial, type Rejection, rejection } from "./rejection.ts";
import type { GitRequest } from "./request.ts";
import type { Terminal } from "./terminal.ts";

const PUSH_AGAIN = "Push again to ask anew.";

function explainClosed({ status, reviews }: Approval): Rejection {
  if (status === "denied") {
    const { name, reason } = reviews.at(-1) ?? {};
    return rejection("DENIED", 403, `${name} denied this push: ${reason ?? "no reason given"}`);
  }
  if (status === "expired") {
    return rejection("APPROVAL_EXPIRED", 403, `The request expired. ${PUSH_AGAIN}`);
  }
  if (status === "superseded") {
    return rejection("APPROVAL_SUPERSEDED", 409, `The policy has changed. ${PUSH_AGAIN}`);
  }
  const message = "Another push has used this approval. Run git fetch to see whether it landed.";
  return rejection("APPROVAL_USED", 409, message);
}

/** Gives the redeemed permit, and the repository as it is by then. */
export async function permitPush(
  git: GitRequest,
  push: Push,
  inspected: InspectedPush,
  terminal: Terminal,
  leases: PushLeases,
): Promise<[Permit, OpenRepository]> {
  const { call, capacity } = git;
  const { action, parts, updates } = inspected;
  let { repository } = git;
  let asked: Approval | undefined;

  const readApproval = async (id: string): Promise<Approval> =>
    presentApproval(call.url, ...(await readStatus(call, id)));
  const later = (...lines: string[]): Rejection =>
    comeBackLater(asked as Approval, updates, push.options.length > 0, lines);
  function onReview({ reviews, required }: Approval): void {
    const { name, verdict } = reviews.at(-1) ?? {};
    if (verdict === "approve")
      terminal.say(`Approved by ${name} (${reviews.length} of ${required}).`);
  }
  const observing = (more: Observation): PermitGateway =>
    inProcess(call, { observed: { git: parts, ...more }, onReview });

  const deferring = observing({ defersFindings: true });
  // The diff costs a fetch, so it is made only once an approval is about to be opened.
  const evaluate: PermitGateway["evaluate"] = (...request) =>
    deferring.evaluate(...request).catch(async (error) => {
      if (!(error instanceof FindingsNeeded)) throw error;
      if (asked) throw explainClosed(await readApproval(asked.id));
      return observing({ findings: await inspected.describe() }).evaluate(...request);
    });

  const permit = await begin({ ...deferring, evaluate }, action, {
    waitSeconds: repository.hold_seconds,
    signal: terminal.left,
    stopWaiting: call.stopping,
    async beforeWait({ id }, answer) {
      inspected.release();
      if (asked && asked.id !== id) throw explainClosed(await readApproval(asked.id));
      asked = await readApproval(id);
      const notice = describeApproval(asked, answer);
      if (!terminal.isLive || repository.hold_seconds === 0) throw later(...notice);
      const pathBytes = parts.flatMap(({ paths }) => paths ?? []).reduce((n, p) => n + p.length, 0);
      if (!leases.held.reserve(capacity.limits.commandBytes + push.pack.length + pathBytes)) {
        throw later(...notice, "The gateway is holding too many pushes for this one to wait.");
      }
      leases.active.release();
      const limit = `Waiting up to ${repository.hold_seconds} seconds.`;
      terminal.say(...notice, `${limit} If you stop, the request stays open: push again later.`);
    },
    onClosed(approval) {
      throw explainClosed(approval);
    },
    async onApproved() {
      if (!(await terminal.isStillThere())) throw later();
      repository = await openRepository(call, repository.repository);
      if (repository.upstream !== git.repository.upstream) {
        throw rejection("APPROVAL_SUPERSEDED", 409, `The upstream has changed. ${PUSH_AGAIN}`);
      }
      checkOptions(repository, push);
    },
  }).catch(async (error) => {
    if (!(error instanceof Refusal)) throw error;
    if (error.isPending) throw later("It has not been approved yet.");
    const { lines, reasonFor } = await explainParts(call, error.answer, parts);
    throw denial(error.answer, lines, reasonFor);
  });
  return [permit, repository];
}
