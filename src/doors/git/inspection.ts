/** Inspecting against a repository's upstream, and what rules and agents are told of the result. */
import type { Call } from "../../gateway/change.ts";
import { isUnknown } from "../../git/errors.ts";
import type { RefInspection } from "../../git/inspect.ts";
import type { UploadPack } from "../../git/upstream.ts";
import type { GitPart } from "../../policy/rules/git.ts";
import { describeSecret, secretAllowance } from "../../protect/secret-findings.ts";
import type { Policy } from "../../wire/rules.ts";
import { pathsOf } from "./findings.ts";
import { SECONDS } from "./limits.ts";
import { callUpstream, type Remote } from "./upstream.ts";

const SHOWN = 20;

/** For `inspectPush` and `inspectMerge`. The inspection's deadline starts now. */
export function uploadPackOf(call: Call, repository: Remote): UploadPack {
  const signal = AbortSignal.timeout(1000 * SECONDS.inspection);
  const headers = { "git-protocol": "version=2" };
  return (body) =>
    callUpstream(call, repository, { service: "git-upload-pack", body, headers, signal });
}

/** One item of `Observed.git`. */
export function partOf(repository: string, found: RefInspection): GitPart {
  const { commits, paths, ...update } = found;
  const inherited_paths = isUnknown(paths) ? undefined : paths.inherited?.length;
  return { repository, ...update, paths: pathsOf(found), inherited_paths };
}

/** Lines for a denied agent: where each secret is, and what to do. They hold no value. */
export function explainSecrets(parts: readonly GitPart[], { allowSecrets }: Policy): string[] {
  const allows = secretAllowance(allowSecrets);
  const found = parts.flatMap(({ secrets }) => secrets?.found.filter((one) => !allows(one)) ?? []);
  const lines = [...new Set(found.map((one) => `  ${describeSecret(one)}`))];
  if (lines.length === 0) return [];
  return [
    ...lines.slice(0, SHOWN),
    ...(lines.length > SHOWN ? ["  and more"] : []),
    "Take each secret out of the commit that adds it. Removing it in a later one is not enough.",
    'If one is no secret, ask an admin to list its "secret-…" under allowSecrets in the policy.',
  ];
}

/** A line for each ref that could not be inspected to the end, with the reason. */
export function explainDoubts(parts: readonly GitPart[]): string[] {
  return parts
    .flatMap(({ ref, secrets }) =>
      secrets?.unknown ? `${ref} could not be inspected: ${secrets.unknown}` : [],
    )
    .slice(0, SHOWN);
}
