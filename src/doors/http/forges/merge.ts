/** A merge, judged as a push of the pull request's head to its base, and bound to that head. */
import { sleep } from "../../../base/sleep.ts";
import { nameInBroker } from "../../../gateway/resources/repositories.ts";
import { GitError } from "../../../git/errors.ts";
import { inspectMerge } from "../../../git/inspect.ts";
import type { GitPart } from "../../../policy/rules/git.ts";
import { ApiError } from "../../../wire/api-error.ts";
import { siteOf } from "../../../wire/forges.ts";
import { describePush } from "../../git/findings.ts";
import { partOf, uploadPackOf } from "../../git/inspection.ts";
import { explainParts } from "../../git/judge.ts";
import type { Plan } from "../call.ts";
import { at, type Json } from "../json.ts";
import { describeRequest, digestOf } from "../plain.ts";
import { ask, asRepository, type Forge, type ForgeCall } from "./forge.ts";

interface PullRequest {
  base: string;
  head: string;
  /** Unless the head is in another repository. */
  branch: string | undefined;
}

const RECHECK = { times: 5, pauseMs: 1000 };

/**
 * Gitea refuses a merge for some seconds after each push to either branch, while it looks for
 * conflicts. Sending one then would spend its approval for nothing.
 */
async function askOnceMergeable(forge: Forge, path: string): Promise<Json | undefined> {
  for (let asked = 1; ; asked++) {
    const pull = await ask(forge, path);
    const isHeldUp = pull?.state === "open" && pull.mergeable === false;
    if (forge.service.kind !== "gitea" || !isHeldUp) return pull;
    if (asked === RECHECK.times) {
      const message =
        "Gitea cannot merge this pull request now: it has conflicts, is a draft, or is still being checked. Mend that, or wait, and ask again.";
      throw new ApiError("PULL_REQUEST_CHANGED", message);
    }
    await sleep(RECHECK.pauseMs);
  }
}

async function readPullRequest(
  forge: Forge,
  { repository, fields }: ForgeCall,
): Promise<PullRequest> {
  const pull = await askOnceMergeable(forge, `/repos/${repository}/pulls/${fields.number}`);
  const [base, head] = [at(pull, "base", "ref"), at(pull, "head", "sha")];
  if (pull?.state !== "open" || typeof base !== "string" || typeof head !== "string") {
    throw new ApiError(
      "PULL_REQUEST_CHANGED",
      `${repository} has no open pull request ${fields.number}.`,
    );
  }
  const isOwn = asRepository(at(pull, "head", "repo", "full_name")) === repository;
  return { base, head, branch: isOwn ? String(at(pull, "head", "ref")) : undefined };
}

function changed(what: string): ApiError {
  const message = `The pull request's ${what}, so nothing was merged. Look at it again, and ask anew.`;
  return new ApiError("PULL_REQUEST_CHANGED", message);
}

/** `plain` is the plan that the call would have as any other of a forge's. */
export async function planMerge(forge: Forge, merge: ForgeCall, plain: Plan): Promise<Plan> {
  const { call, service, capacity } = forge;
  const { base, head, branch } = await readPullRequest(forge, merge);
  const { head: expected = head, auto, ...fields } = merge.fields;
  if (expected !== head) throw changed(`head is ${head}, and not the one that was named`);
  const request = merge.onlyAt?.(head) ?? merge.request;

  // GitHub's own account of a pull request's base can be days old.
  const { commit } = (await ask(forge, `/repos/${merge.repository}/branches/${base}`)) ?? {};
  const tips = {
    ref: `refs/heads/${base}`,
    base: String(at(commit, "sha") ?? at(commit, "id")),
    head,
  };
  const upstream = `${siteOf(service.upstream)}/${merge.repository}.git`;
  const repository = (await nameInBroker(call, upstream)) ?? merge.repository;
  const remote = { upstream, username: "x-access-token", credential: service.credential };

  const deleted = fields.delete_branch_after_merge && branch ? [`refs/heads/${branch}`] : [];
  const refs = [
    { ref: tips.ref, operation: "update", new: head },
    ...deleted.map((ref) => ({ ref, operation: "delete", new: null })),
  ];
  // The base's tip is not bound, since others' merges move it while this one waits.
  const own = { base, head, auto, repository, upstream, refs, push_options: null };
  const action = {
    ...plain.action,
    action_args: { ...fields, ...own, request_digest: digestOf(request) },
  };

  const endTurn = await capacity.takeTurn();
  try {
    const inspection = await inspectMerge(tips, uploadPackOf(call, remote), capacity.limits);
    const git: GitPart[] = [
      ...inspection.refs.map((found) => partOf(repository, found)),
      ...refs.slice(1).map((deletion) => ({ repository, ...deletion, paths: [] })),
    ];
    const gains = await describePush(inspection, { agent_id: forge.agentId, ...action }, 0);
    const summary = [
      `Merges pull request ${fields.number} of ${merge.repository} into ${base}, only at ${head}`,
      ...(auto
        ? ["Auto-merge was asked for. It is merged now instead, so that no later push is merged."]
        : []),
      ...deleted.map((ref) => `Then deletes ${ref}`),
      ...gains.summary,
    ];
    const sections = [...gains.sections, ...describeRequest(request, 16 * 1024).sections];
    return {
      action,
      request,
      observed: { git, findings: { summary, sections } },
      explain: async (answer) => (await explainParts(call, answer, git)).lines,
      async checkAgain() {
        const now = await readPullRequest(forge, merge);
        if (now.head !== head || now.base !== base)
          throw changed("head or base changed while it waited");
      },
    };
  } catch (error) {
    throw error instanceof GitError ? new ApiError("UPSTREAM_FAILED", error.message) : error;
  } finally {
    endTurn();
  }
}
