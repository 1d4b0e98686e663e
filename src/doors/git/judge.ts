/** Works out what a push does from its own bytes, and says which part of it a rule denied. */
import type { Call } from "../../gateway/change.ts";
import type { OpenRepository } from "../../gateway/resources/repositories.ts";
import { readPolicy } from "../../gateway/tenants/policy.ts";
import { type Inspection, inspectPush, type RefInspection } from "../../git/inspect.ts";
import type { Push } from "../../git/push.ts";
import { type GitPart, gitMatcher } from "../../policy/rules/git.ts";
import { fitsOne } from "../../policy/rules/match.ts";
import { pathTest } from "../../policy/rules/paths.ts";
import { digest } from "../../proof/canonical.ts";
import { secretAllowance } from "../../protect/secret-findings.ts";
import type { Action, Answer } from "../../wire/decisions.ts";
import type { Rule } from "../../wire/rules.ts";
import { describePush, type Findings } from "./findings.ts";
import { explainDoubts, explainSecrets, partOf, uploadPackOf } from "./inspection.ts";
import { rejection } from "./rejection.ts";
import { actionOf, checkMayRead, type GitRequest } from "./request.ts";

export type Update = Pick<RefInspection, "ref" | "operation" | "old" | "new">;

export interface InspectedPush {
  updates: Update[];
  action: Action;
  parts: GitPart[];
  /** Makes what reviewers are shown. It cannot be called after `release`. */
  describe(): Promise<Findings>;
  /** Frees the push's unpacked objects, and lets the next push be inspected. */
  release(): void;
}

const SHOWN = 20;

export function checkOptions(repository: OpenRepository, { options }: Push): void {
  const allowed = repository.push_options;
  if (options.every((option) => allowed.some((pattern) => fitsOne(pattern, option)))) return;
  const list = allowed.length > 0 ? `only ${allowed.join(", ")}` : "none";
  const message = `Of push options, this repository allows ${list}. Push without the others.`;
  throw rejection("PUSH_OPTION_DENIED", 403, message);
}

export async function inspect(
  git: GitRequest,
  push: Push,
  endTurn: () => void,
): Promise<InspectedPush> {
  const { call, repository, capacity } = git;
  // Inspecting reads upstream, and the agent can see what it finds.
  await checkMayRead(git);
  checkOptions(repository, push);

  const uploadPack = uploadPackOf(call, repository);
  let inspection: Inspection | undefined = await inspectPush(push, uploadPack, capacity.limits);
  const refs = inspection.refs.sort((a, b) => (a.ref < b.ref ? -1 : 1));
  const updates = refs.map(({ commits, paths, secrets, ...update }): Update => update);
  const parts = refs.map((found) => partOf(repository.repository, found));
  const { options } = push;
  const action = actionOf(git, "push", {
    upstream: repository.upstream,
    refs: updates,
    push_options: options.length > 0 ? { count: options.length, digest: digest(options) } : null,
  });
  return {
    updates,
    action,
    parts,
    describe: () => describePush(inspection as Inspection, action, options.length),
    release() {
      inspection = undefined;
      endTurn();
    },
  };
}

/** Says which refs and paths the deciding rules matched, and where any secrets are. */
export async function explainParts(
  call: Call,
  answer: Answer,
  parts: GitPart[],
): Promise<{ lines: string[]; reasonFor(ref: string): string }> {
  const policy = answer.code === "DENIED" ? (await readPolicy(call)).document : null;
  const denying = (policy?.rules ?? []).filter(
    ({ id, effect }) => effect === "deny" && answer.rules.includes(id),
  );
  const blamed = new Map<unknown, Rule>();
  const offences: string[] = [];
  for (const rule of denying) {
    const isNamed = pathTest(rule.paths ?? [], true);
    for (const { ref, paths } of parts.filter(gitMatcher(rule, true))) {
      if (rule.paths && !paths) continue;
      blamed.set(ref, blamed.get(ref) ?? rule);
      for (const path of paths ?? []) {
        if (offences.length > SHOWN) break;
        if (isNamed(path)) offences.push(`  ${ref} changes ${path}`);
      }
    }
  }
  const lines = offences.slice(0, SHOWN);
  if (offences.length > SHOWN) lines.push("  and more");
  if (offences[0])
    lines.push("Take those changes out of the commits. A later revert is not enough.");
  if (policy) lines.push(...explainSecrets(parts, policy));
  const allows = secretAllowance(policy?.allowSecrets);
  const secretsOf = new Map(parts.map(({ ref, secrets }) => [ref, policy && secrets]));
  const reasonFor = (ref: string): string => {
    const rule = blamed.get(ref);
    if (rule) return `forbidden by rule "${rule.id}"`;
    if (secretsOf.get(ref)?.found.some((one) => !allows(one))) return "adds a secret";
    if (secretsOf.get(ref)?.unknown) return "could not be inspected";
    if (blamed.size > 0) return "another ref in this push is forbidden";
    if (answer.code === "FROZEN") return "frozen";
    return answer.code === "RULE_REQUIRED" ? "no rule allows this push" : "denied";
  };
  return { lines: [...lines, ...explainDoubts(parts)], reasonFor };
}
