/** What a push would do to each ref, worked out before upstream is sent any of it. */
import { type Change, changesOf } from "./changes.ts";
import { type Diff, renderDiff } from "./diff.ts";
import { GitError, isUnknown, toUnknown, type Unknown } from "./errors.ts";
import { checkSize, mergeBases, pushedRange, type Range, wholeRange } from "./history.ts";
import { Budget, type GitLimits, overLimit } from "./limits.ts";
import { type Commit, expectType, linksOf } from "./objects.ts";
import type { Command, Push } from "./push.ts";
import { Repository } from "./repository.ts";
import type { UploadPack } from "./upstream.ts";

export type Operation = "create" | "update" | "delete" | "force";

export type Paths = {
  /** Every path that a gained commit touches, sorted. Both names of a rename count. */
  touched: string[];
  /**
   * The other paths that differ once the ref has moved. A force push drops commits, and a merge
   * can take a file from an old parent: either undoes a change, yet no gained commit touches it.
   */
  undone: string[];
};

export type RefInspection = Command & {
  operation: Operation;
  /**
   * What the ref gains, tip first. A new ref gains what upstream's default branch lacks: measured
   * against all branches, a commit could be laundered through one that no rule watches.
   */
  commits: Commit[] | Unknown;
  paths: Paths | Unknown;
};

export type Inspection = {
  /** In the order of the commands. Plain data, fit to store as JSON. */
  refs: RefInspection[];
  /** From the old tip to the new; for a new ref, from where it forks. It may cost a round trip. */
  diff(ref: string): Promise<Diff | Unknown>;
};

type Gain = Pick<RefInspection, "commits" | "paths"> & { net: Change[] | Unknown };

/** Throws a GitError for a push that must be refused whatever the rules say. */
export async function inspectPush(
  push: Push,
  uploadPack: UploadPack,
  limits: GitLimits,
): Promise<Inspection> {
  const repository = await Repository.open(push, uploadPack, new Budget(limits));
  await refuseUnreachable(repository, push.commands);
  await refuseStale(repository, push.commands);

  let head: Promise<string | null> | undefined;
  const defaultBranch = () => {
    head ??= repository.upstream.refs(["HEAD"]).then((refs) => refs.get("HEAD") ?? null);
    return head;
  };
  const refs: RefInspection[] = [];
  const changes = new Map<string, Change[] | Unknown>();
  for (const command of push.commands) {
    const { net, ...found } = await inspectRef(repository, command, defaultBranch);
    refs.push({ ...command, ...found });
    changes.set(command.ref, net);
  }
  return {
    refs,
    async diff(ref) {
      const net = changes.get(ref) ?? { unknown: "This push does not name that ref." };
      return isUnknown(net) ? net : renderDiff(repository, net);
    },
  };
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
    await budget.breathe(object.type === "blob" ? 0 : object.data.length * 4);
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

async function inspectRef(
  repository: Repository,
  { ref, old, new: target }: Command,
  defaultBranch: () => Promise<string | null>,
): Promise<Gain & { operation: Operation }> {
  if (target === null) {
    return { operation: "delete", commits: [], paths: { touched: [], undone: [] }, net: [] };
  }
  let operation: Operation = old === null ? "create" : "force";
  // As in git, moving a tag is force whichever way it goes; so is dropping an annotated tag.
  const notice = ({ edge }: Range) => {
    if (old !== null && edge.has(old) && !ref.startsWith("refs/tags/")) operation = "update";
  };
  try {
    // Upstream lets a branch hold nothing but a commit.
    const peel = (id: string) => (ref.startsWith("refs/heads/") ? id : repository.peel(id));
    const tip = await peel(target);
    const base = await (old === null ? defaultBranch() : peel(old));
    notice(pushedRange(repository, base, tip));
    const range = await wholeRange(repository, base, tip);
    notice(range);
    const commits = [...checkSize(repository, range).inside].map((id) => repository.commit(id));
    const found = await pathsOf(repository, range, tip, base, old === null).catch(toUnknown);
    return { operation, commits, ...(isUnknown(found) ? { paths: found, net: found } : found) };
  } catch (error) {
    const unknown = toUnknown(error);
    return { operation, commits: unknown, paths: unknown, net: unknown };
  }
}

async function pathsOf(
  repository: Repository,
  range: Range,
  tip: string,
  base: string | null,
  isNew: boolean,
) {
  const { limits } = repository.budget;
  const bases = isNew || base === null ? await mergeBases(repository, range, base) : [base];
  const compared = [...range.inside, ...range.edge, ...bases];
  await repository.loadTrees(compared, tip);
  const touched = new Set<string>();
  for (const id of range.inside) {
    const changes = await changesOf(repository, id, repository.commit(id).parents);
    for (const { path } of changes) touched.add(path);
    if (touched.size > limits.paths) throw overLimit(limits, "paths");
  }
  const net = await netChanges(repository, tip, bases);
  const undone = [...new Set(net.map(({ path }) => path))].filter((path) => !touched.has(path));
  for (const path of [...touched, ...undone]) repository.budget.spend("pathBytes", path.length);
  return { paths: { touched: [...touched].sort(), undone: undone.sort() }, net };
}

/**
 * Against each base alone, since a file that is as one of them had it may undo another's change. So
 * a path comes once for each version that it replaces.
 */
async function netChanges(repository: Repository, tip: string, bases: string[]): Promise<Change[]> {
  if (bases.length < 2) return changesOf(repository, tip, bases);
  const changes = new Map<string, Change>();
  for (const base of bases) {
    for (const change of await changesOf(repository, tip, [base])) {
      const { path, before } = change;
      changes.set(`${before?.mode} ${before?.id} ${path}`, { ...change, base });
    }
  }
  return [...changes.values()];
}
