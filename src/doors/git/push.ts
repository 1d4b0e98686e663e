/** A push, from its first byte to upstream's result: inspect, get a permit, forward, report. */
import { inProcess } from "../../gateway/actions/in-process.ts";
import { GitError } from "../../git/errors.ts";
import { type Push, readPush, writePush } from "../../git/push.ts";
import { type RefResult, type Report, readReport } from "../../git/report.ts";
import { finish } from "../../permit/finish.ts";
import { leaseBody, overCapacity, type PushLeases } from "./capacity.ts";
import { permitPush } from "./hold.ts";
import { inspect } from "./judge.ts";
import type { GitRequest } from "./request.ts";
import { gitResponse } from "./response.ts";
import { answerPush, PUSH_RESULT, type Terminal } from "./terminal.ts";
import { callUpstream, secretsOf, UpstreamRefusal } from "./upstream.ts";

export async function servePush(git: GitRequest): Promise<Response> {
  const { request, call, agentId, capacity } = git;
  const agent = `${call.caller.tenant_id}/${agentId}`;
  const leases = { active: capacity.active.lease(agent), held: capacity.held.lease(agent) };
  const release = (): void => {
    for (const lease of Object.values(leases)) lease.release();
  };
  const { body, fits } = leaseBody(
    request.body ?? new Blob().stream(),
    leases.active,
    capacity.limits,
  );
  const read = await readPush(body, capacity.limits).catch((error) => {
    release();
    throw error;
  });
  if (read.kind === "probe") {
    release();
    return gitResponse(null, PUSH_RESULT);
  }
  return answerPush(git, read.client, async (terminal) => {
    try {
      if (!fits()) throw overCapacity();
      if (read.kind === "refused") throw read.error;
      return await carryOut(git, read.push, terminal, leases);
    } finally {
      release();
    }
  });
}

async function carryOut(
  git: GitRequest,
  push: Push,
  terminal: Terminal,
  leases: PushLeases,
): Promise<Report> {
  const endTurn = await git.capacity.takeTurn();
  try {
    terminal.left.throwIfAborted();
    const inspected = await inspect(git, push, endTurn);
    const [permit, repository] = await permitPush(git, push, inspected, terminal, leases);
    inspected.release();

    // From here on the permit, and any approval behind it, is spent whatever upstream does.
    const report = await forward({ ...git, repository }, push);
    const refs = inspected.updates.map((update) => ({
      ...update,
      ...report.results.find(({ ref }) => ref === update.ref),
    }));
    const status = report.results.every((result) => result.status === "ok") ? "success" : "failure";
    const gateway = inProcess(git.call, { witnessed: { refs } });
    await finish(gateway, permit, { status, result: refs }).catch((error) => {
      // A rejection would tell the agent that no ref moved, when some may have.
      const { code } = git.explain(error);
      report.messages.push(`The gateway could not record this result in its ledger (${code}).`);
    });
    return report;
  } finally {
    endTurn();
  }
}

/** Forwarding goes on even if the client leaves, since the ledger needs the result. */
async function forward(
  { call, repository, capacity, explain }: GitRequest,
  push: Push,
): Promise<Report> {
  const refs = push.commands.map(({ ref }) => ref);
  try {
    const answer = await callUpstream(call, repository, {
      service: "git-receive-pack",
      body: writePush(push),
      signal: AbortSignal.timeout(1000 * capacity.limits.transferSeconds),
    });
    return await readReport(answer, refs, secretsOf(repository));
  } catch (error) {
    const { lines } = explain(error);
    // After a lost connection or a 5xx, upstream may have taken the push all the same.
    const isCertain =
      error instanceof UpstreamRefusal
        ? error.status >= 300 && error.status < 500
        : !(error instanceof GitError);
    const result = isCertain
      ? ({ status: "rejected", reason: "upstream did not take the push" } as const)
      : ({
          status: "unknown",
          reason: "upstream failed; run git fetch to see if it moved",
        } as const);
    return { results: refs.map((ref): RefResult => ({ ref, ...result })), messages: lines };
  }
}
