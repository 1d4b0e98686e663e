/** What a push or a merge would do to each ref, worked out before upstream is sent any of it. */
import { Buffer } from "node:buffer";
import type { Change } from "./changes.ts";
import { type Diff, renderDiff } from "./diff.ts";
import { GitError, isUnknown, toUnknown, type Unknown } from "./errors.ts";
import { gainSinceFork, type Paths } from "./gain.ts";
import { checkSize, type Range, wholeRange } from "./history.ts";
import { Budget, type GitLimits } from "./limits.ts";
import { lostRange } from "./loss.ts";
import { type Measured, measurer, type Operation } from "./measure.ts";
import { bodyOf, type Commit, expectType, isId, linksOf } from "./objects.ts";
import type { Command, Updates } from "./push.ts";
import { Repository } from "./repository.ts";
import { SecretScanner, type Secrets } from "./secrets.ts";
import type { UploadPack } from "./upstream.ts";

export type RefInspection = Command & {
  operation: Operation;
  /**
   * What the ref gains, tip first. A new ref gains what upstream's default branch lacks: measured
   * against all branches, a commit could be laundered through one that no rule watches.
   */
  commits: Commit[] | Unknown;
  /** This and `secrets` leave out the default branch's own commits. */
  paths: Paths | Unknown;
  secrets: Secrets;
};

export type Inspection = {
  /** In the order of the commands. Plain data, fit to store as JSON. */
  refs: RefInspection[];
  /** From the old tip to the new; for a new ref, from where it forks. It may cost a round trip. */
  diff(ref: string): Promise<Diff | Unknown>;
  /** What a force push or a deletion gives up, tip first. It costs round trips. */
  lost(command: Command): Promise<Commit[] | Unknown>;
  /** The message, after its subject, of a commit that a ref gains. */
  body(commit: Commit): string[];
};

/** Upstream merges the commit `head` into the branch `ref`, which is at the commit `base`. */
export type Merge = { ref: string; base: string; head: string };

/** Throws a GitError for a push that must be refused whatever the rules say. */
export async function inspectPush(
  push: Updates,
  uploadPack: UploadPack,
  limits: GitLimits,
): Promise<Inspection> {
  const repository = await Repository.open(push, uploadPack, new Budget(limits));
  await refuseUnreachable(repository, push.commands);
  await refuseStale(repository, push.commands);
  return inspectEach(repository, push.commands, await measurer(repository, push.commands));
}

/** An update of the branch by all that `head` has and it lacks. Upstream holds both commits. */
export async function inspectMerge(
  { ref, base, head }: Merge,
  uploadPack: UploadPack,
  limits: GitLimits,
): Promise<Inspection> {
  const format = base.length === 64 ? "sha256" : "sha1";
  if (!isId(base, format) || !isId(head, format)) {
    throw new GitError("INVALID_OBJECT", "A merge must name its base and head by their whole ids.");
  }
  const commands = [{ ref, old: base, new: head }];
  const updates = { format, commands, pack: Buffer.alloc(0) } as const;
  const repository = await Repository.open(updates, uploadPack, new Budget(limits));
  return inspectEach(repository, commands, async () => {
    const range = await wholeRange(repository, base, head).catch(toUnknown);
    if (isUnknown(range)) return { operation: "update", range, gain: range };
    const gain = await gainSinceFork(repository, head, { head: base, range }).catch(toUnknown);
    return { operation: "update", range, gain };
  });
}

async function inspectEach(
  repository: Repository,
  commands: Command[],
  measureOne: (command: Command) => Promise<Measured>,
): Promise<Inspection> {
  const scanner = new SecretScanner(repository);
  const refs: RefInspection[] = [];
  const changes = new Map<string, Change[] | Unknown>();
  for (const command of commands) {
    const { operation, range, gain } = await measureOne(command);
    const found = isUnknown(gain)
      ? { paths: gain, secrets: { found: [], ...gain } }
      : { paths: gain.paths, secrets: await scanner.addedBy(gain.charged) };
    refs.push({ ...command, operation, commits: commitsOf(repository, range), ...found });
    changes.set(command.ref, isUnknown(gain) ? gain : gain.net);
  }
  return {
    refs,
    async diff(ref) {
      const net = changes.get(ref) ?? { unknown: "This push does not name that ref." };
      return isUnknown(net) ? net : renderDiff(repository, net);
    },
    async lost(command) {
      return commitsOf(repository, await lostRange(repository, command, commands).catch(toUnknown));
    },
    body: ({ id }) => bodyOf(repository.get(id)),
  };
}

function commitsOf(repository: Repository, range: Range | Unknown): Commit[] | Unknown {
  if (isUnknown(range)) return range;
  try {
    return [...checkSize(repository, range).inside].map((id) => repository.commit(id));
  } catch (error) {
    return toUnknown(error);
  }
}

/** Upstream would store such an object unreviewed, and serve it to anyone who knows its id. */
async function refuseUnreachable({ pushed, budget }: Repository, commands: Command[]) {
  const reached = new Set(commands.flatMap((command) => pushed.get(command.new ?? "") ?? []));
  for (const object of reached) {
    for (const link of linksOf(object)) {
      const target = pushed.get(link.id);
      if (!target) continue;
      expectType(target, link.type);
      reached.add(target);
    }
    await budget.yieldAfter(object.type === "blob" ? 0 : object.data.length * 4);
  }
  const stray = [...pushed.values()].find((object) => !reached.has(object));
  if (!stray) return;
  const fault = `The pack holds the ${stray.type} ${stray.id}, which no pushed ref reaches.`;
  throw new GitError("UNREACHABLE_OBJECT", `${fault} Push with git itself, which sends none.`);
}

/**
 * Upstream checks old ids, but two lies get past it. It deletes a ref whose stated old object it
 * lacks. And it keeps a rejected push's objects, so a commit could come in posing as the old tip.
 */
async function refuseStale({ upstream, pushed }: Repository, commands: Command[]) {
  const doubtful = commands.filter((command) => !command.new || pushed.has(command.old ?? ""));
  if (doubtful.length === 0) return;
  const current = await upstream.refs(doubtful.map(({ ref }) => ref));
  const stale = doubtful.find(({ ref, old }) => current.get(ref) !== old);
  if (!stale) return;
  const message = `${stale.ref} is not at ${stale.old} upstream. Run git fetch, and retry.`;
  throw new GitError("STALE_REF", message);
}
