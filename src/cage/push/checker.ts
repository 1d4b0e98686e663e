/** The side of a run's push guard that git starts: it judges by the rules frozen at the start. */
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { classifier } from "../../protect/rules.ts";
import { sha256 } from "../disk/file-state.ts";
import { presentCommits } from "../git/commits.ts";
import { advertisedRefs, branchesAndTags, type Refs } from "../git/remotes.ts";
import { currentBranch } from "../git/repository.ts";
import { type Git, gitLines, linesOf } from "../git/run.ts";
import { judgePush, recordRefusal, type Update } from "./judge.ts";
import { FILES, type PushGuardSpec } from "./session.ts";

export interface PushChecker {
  /** The caller's own git, less the settings that lead back here. */
  git: Git;
  /** Says why on standard error, and tells the cage, before it returns false. */
  allows(url: string, updates: Update[], advertised?: Refs): boolean;
}

function readSpec(directory: string): PushGuardSpec {
  try {
    return JSON.parse(readFileSync(join(directory, FILES.spec), "utf8"));
  } catch {
    throw new GatehouseError(
      "CAGE_GUARD_GONE",
      "The cage's rules are gone, so no push is allowed. Start a new cage.",
    );
  }
}

export function openPushChecker(directory: string): PushChecker {
  const spec = readSpec(directory);
  const ours = join(directory, FILES.settings);
  const branchesFile = join(directory, FILES.branches);
  const variables = Object.entries(process.env).map(([name, value]) => [
    name,
    value === ours ? "/dev/null" : value,
  ]);
  const git: Git = { program: spec.git, cwd: process.cwd(), env: Object.fromEntries(variables) };

  /** A clone of the caged repository is judged like it. A test's scratch repository is not. */
  function isRelated(url: string, tips: string[]): boolean {
    const args = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
    const [commonDirectory] = gitLines(git, args);
    return (
      commonDirectory === spec.commonDirectory ||
      spec.addresses.includes(sha256(url)) ||
      spec.tips.some((tip) => tips.includes(tip)) ||
      presentCommits(git, spec.tips).length > 0
    );
  }

  /** A branch stays the run's own after it has moved on to another, so that it can tidy up. */
  function rememberOwnBranches(updates: Update[], refs: Refs): void {
    const current = currentBranch(git);
    const own = updates.filter(({ ref, id }) => id && (ref === current || !refs.has(ref)));
    appendFileSync(branchesFile, own.map(({ ref }) => `${ref}\n`).join(""));
  }

  function allows(url: string, updates: Update[], advertised?: Refs): boolean {
    if (updates.length === 0) return true;
    const refs = branchesAndTags(advertised ?? advertisedRefs(git, url));
    if (!isRelated(url, [...refs.values()])) return true;
    const rules = { classify: classifier(spec.rules), allowSecrets: spec.rules.allowSecrets };
    const violations = judgePush(git, url, refs, updates, rules, {
      ownBranches: linesOf(readFileSync(branchesFile)),
      isProject: (address) => sha256(address) === spec.project,
    });
    if (violations.length === 0) {
      rememberOwnBranches(updates, refs);
      return true;
    }
    recordRefusal(violations, join(directory, FILES.refusals));
    return false;
  }
  return { git, allows };
}
