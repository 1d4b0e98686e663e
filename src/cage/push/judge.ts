/** Judges a push: would the remote gain a secret or a protected change, or lose a branch's commits? */

import { appendFileSync } from "node:fs";
import { GatehouseError } from "../../base/errors.ts";
import { printable } from "../../base/text.ts";
import type { Classifier } from "../../protect/rules.ts";
import {
  describeSecret,
  type SecretFinding,
  secretAllowance,
} from "../../protect/secret-findings.ts";
import { bestEffort } from "../best-effort.ts";
import {
  commitsBetween,
  presentCommits,
  resolveCommits,
  rollbacksBetween,
  touchesOf,
} from "../git/commits.ts";
import { fetchObjects, type Refs } from "../git/remotes.ts";
import type { Git } from "../git/run.ts";
import { askProject } from "./project.ts";
import { forbiddenRewrites, type Rewrite } from "./rewrites.ts";
import { secretsAddedBy } from "./secrets.ts";

export interface Update {
  ref: string;
  /** The object to push. It is empty for a deletion. */
  id: string;
  /** Whether the pusher asked for force. Git does not tell a hook, which must assume so. */
  isForced?: boolean;
}

interface ProtectedChange {
  ref: string;
  commit: string;
  /** Null where the ref names something other than a commit, whose paths cannot be known. */
  path: string | null;
  rule: string | null;
}

interface AddedSecret {
  ref: string;
  path: string;
  secret: SecretFinding;
}

export type PushViolation = ProtectedChange | AddedSecret | Rewrite;

export interface PushRules {
  classify: Classifier;
  allowSecrets: string[] | undefined;
}

/** What a cage knows of its run. The lasting guard has no run, and goes by git's settings. */
export interface Pusher {
  /** Branches that the run has worked on, by their full names. */
  ownBranches: string[];
  /** Whether this address was the project's when the run started. */
  isProject(address: string): boolean;
}

export interface RefusedPush {
  refs: string[];
  paths: string[];
}

const SHOWN = 20;

function forbiddenChanges(
  git: Git,
  refs: Refs,
  updates: Update[],
  { classify, allowSecrets }: PushRules,
  projectTips: string[] = [],
): (ProtectedChange | AddedSecret)[] {
  const allows = secretAllowance(allowSecrets);
  const tips = [...refs.values()];
  const bases = presentCommits(git, [...tips, ...projectTips]);
  return updates.flatMap(({ ref, id }): (ProtectedChange | AddedSecret)[] => {
    if (!id) return [];
    const [head, old] = resolveCommits(git, [id, refs.get(ref) ?? id]);
    if (!head) return tips.includes(id) ? [] : [{ ref, commit: id, path: null, rule: null }];
    const commits = commitsBetween(git, bases, [head]);
    const outgoing = touchesOf(git, commits, classify);
    const rollbacks = old && old !== head ? rollbacksBetween(git, old, head, classify) : [];
    const changes = [...outgoing, ...rollbacks]
      .filter(({ mode }) => mode === "revert")
      .map(({ commit, path, rule }) => ({ ref, commit, path, rule }));
    const secrets = secretsAddedBy(git, commits).filter((secret) => !allows(secret));
    return [...changes, ...secrets.map((secret) => ({ ref, path: secret.path, secret }))];
  });
}

/** Returns whether this repository lacked any of the tips. */
export function fetchMissing(git: Git, url: string, tips: string[]): boolean {
  const found = resolveCommits(git, tips);
  const missing = tips.filter((_, index) => !found[index]);
  if (missing.length > 0) fetchObjects(git, url, missing);
  return missing.length > 0;
}

/**
 * `refs` come from the remote itself. A commit that one of them reaches is not outgoing, and nor
 * is one that the project has, where the remote is a fork of it.
 */
export function judgePush(
  git: Git,
  url: string,
  refs: Refs,
  updates: Update[],
  rules: PushRules,
  { ownBranches, isProject }: Pusher = { ownBranches: [], isProject: () => true },
): PushViolation[] {
  const replaced = updates.flatMap(({ ref, id }) => (id && refs.get(ref)) || []);
  fetchMissing(git, url, replaced);
  let changes = forbiddenChanges(git, refs, updates, rules);
  // Where the remote has moved on, commits that it has had all along look outgoing.
  if (changes.length > 0 && fetchMissing(git, url, [...new Set(refs.values())])) {
    changes = forbiddenChanges(git, refs, updates, rules);
  }
  const project = changes.length > 0 && askProject(git, url, isProject);
  if (project) {
    bestEffort(() => fetchMissing(git, project.address, project.tips));
    changes = forbiddenChanges(git, refs, updates, rules, project.tips);
  }
  return [...changes, ...forbiddenRewrites(git, url, refs, updates, ownBranches)];
}

/** Tells the pusher why on standard error, and notes the refusal in `file` for the run's report. */
export function recordRefusal(violations: PushViolation[], file: string): void {
  process.stderr.write(explainRefusal(violations));
  const paths = violations.flatMap((violation) => ("path" in violation && violation.path) || []);
  const refused: RefusedPush = {
    refs: [...new Set(violations.map(({ ref }) => ref))],
    paths: [...new Set(paths)].slice(0, SHOWN),
  };
  appendFileSync(file, `${JSON.stringify(refused)}\n`);
}

function paragraph(reason: string, rows: string[], advice: string): string[] {
  if (rows.length === 0) return [];
  return [
    `gatehouse: push refused, because it ${reason}:`,
    ...rows.slice(0, SHOWN).map((row) => `  ${row}`),
    ...(rows.length > SHOWN ? [`  and ${rows.length - SHOWN} more`] : []),
    `${advice}, or leave the push to a person.`,
  ];
}

export function explainRefusal(violations: PushViolation[]): string {
  const changes = violations
    .filter((violation) => "rule" in violation)
    .map(({ ref, commit, path, rule }) => {
      const what = path === null ? "is not a commit" : `${path} (${rule})`;
      return `${ref}: ${commit.slice(0, 12)} ${what}`;
    });
  const secrets = violations
    .filter((violation) => "secret" in violation)
    .map(({ ref, secret }) => `${ref}: ${describeSecret(secret)}`);
  const rewrites = violations
    .filter((violation) => "kind" in violation)
    .map(({ ref, kind, isDefault }) => {
      const branch = isDefault ? "the default branch" : "a branch that you are not working on";
      return `${ref}: ${kind === "deletion" ? "deletes" : "drops commits from"} ${branch}`;
    });
  const lines = [
    ...paragraph(
      "changes protected paths",
      changes,
      "Take those changes out of the commits (a later revert is not enough)",
    ),
    ...paragraph(
      "adds secrets",
      secrets,
      'Take each out of its commit (a later removal is not enough). If one is no secret, ask a person to list its "secret-…" under allow_secrets in .cage.yaml',
    ),
    ...paragraph(
      "would remove work from the remote",
      rewrites,
      "Pull first and push without force, push to a branch of your own",
    ),
  ];
  return `${lines.map(printable).join("\n")}\n`;
}

/** The lines that git gives a pre-push hook. */
export function parseHookInput(text: string): Update[] {
  return text
    .split(/\r?\n/)
    .filter(Boolean)
    .map((line) => {
      // The local side is whatever the user typed, and may hold spaces.
      const [, id, ref] = / ([0-9a-f]{40,64}) (\S+) [0-9a-f]{40,64}$/.exec(line) ?? [];
      if (id && ref) return { ref, id: /^0+$/.test(id) ? "" : id };
      throw new GatehouseError(
        "CAGE_PUSH_INVALID",
        "The input is not what git gives a pre-push hook. Pass it on unchanged.",
      );
    });
}
