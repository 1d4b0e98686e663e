/** On random histories, our ancestry, commits and paths are git's own. */
import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import * as fc from "fast-check";
import { inspectPush } from "../../src/git/inspect.ts";
import { SERVER_LIMITS } from "../../src/git/limits.ts";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";
import { packOf, pushOf, SEED, uploadPackAt } from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

// These collide as files and directories, and sort differently with and without a slash.
const PATHS = ["a", "a/b", "a/b/c", "a.b", "a0", "d/é f", "d/e", "d", "z/y/x"];
const pick = fc.nat(1000);
const edit = fc.record({
  path: fc.constantFrom(...PATHS),
  mode: fc.constantFrom("100644", "100644", "100755", "120000", "160000", "delete"),
  content: fc.nat(2),
});
const node = fc.record({
  parents: fc.oneof(
    { weight: 12, arbitrary: fc.array(fc.nat(3), { minLength: 1, maxLength: 3 }) },
    { weight: 1, arbitrary: fc.constant([]) },
  ),
  edits: fc.array(edit, { maxLength: 3 }),
});
const scenario = fc.record({
  nodes: fc.array(node, { minLength: 6, maxLength: 14 }),
  format: fc.constantFrom("sha1", "sha256"),
  filter: fc.boolean(),
  /** Upstream's branches; the first is main. */
  held: fc.array(pick, { minLength: 1, maxLength: 3 }),
  /** Whether the client knows that upstream has each. */
  known: fc.array(fc.boolean(), { minLength: 3, maxLength: 3 }),
  tips: fc.tuple(pick, pick, pick),
  /** After so many commits the clock starts again. */
  period: fc.constantFrom(1, 3, 100),
  flags: fc.subarray(["--thin", "--delta-base-offset"]),
});

function importScript(nodes, format, period) {
  const filler = Array.from({ length: 40 }, (_, line) => `line ${line}\n`).join("");
  const change = ({ path, mode, content }) => {
    if (mode === "delete") return `D ${path}`;
    const id = String(content + 1).repeat(format === "sha1" ? 40 : 64);
    if (mode === "160000") return `M ${mode} ${id} ${path}`;
    return `M ${mode} inline ${path}\ndata <<END\n${filler}${content}\nEND`;
  };
  return nodes.flatMap(({ parents, edits }, index) => [
    `commit refs/heads/n${index}\nmark :${index + 1}`,
    `committer C <c@example.com> ${1_700_000_000 + (index % period)} +0000\ndata <<END\nn${index}\nEND`,
    ...[...new Set(parents.map((back) => index - back).filter((mark) => mark > 0))].map(
      (mark, position) => `${position === 0 ? "from" : "merge"} :${mark}`,
    ),
    ...edits.map(change),
  ]);
}

async function gitsView(work, main, old, tip) {
  const listed = async (...args) => (await tryGit(work, args)).stdout.match(/\w+/g) ?? [];
  const flags = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--no-commit-id"];
  const names = async (args, input?) => {
    const { stdout } = await tryGit(work, [...flags, ...args], input);
    return [...new Set(stdout.split("\0").filter(Boolean))].sort();
  };
  const base = old ?? main;
  const commits = await listed("rev-list", `${base}..${tip}`);
  const forks = await listed("merge-base", "--all", main, tip);
  const catchesUp = old && forks.length === 1 && commits.includes(forks[0]);
  const earlier = catchesUp ? await listed("merge-base", "--all", old, forks[0]) : [];
  const charged = earlier[0] ? await listed("rev-list", tip, `^${old}`, `^${main}`) : commits;
  const touched = await names(["--stdin", "-c", "--root"], charged.map((id) => `${id}\n`).join(""));

  const differing = await Promise.all((old ? [old] : forks).map((from) => names([from, tip])));
  for (const from of earlier) {
    const [mains, own] = [await names([from, forks[0]]), await names([from, old])];
    const departed = await names([forks[0], tip]);
    const isTaken = (path) => mains.includes(path) && !own.includes(path);
    differing.push(differing[0].filter((path) => !isTaken(path)));
    differing.push(mains.filter((path) => departed.includes(path)));
  }
  const suspects = differing.slice(earlier[0] ? 1 : 0).flat();
  const undone = [...new Set(suspects)].sort().filter((path) => !touched.includes(path));
  const { code } = await tryGit(work, ["merge-base", "--is-ancestor", base, tip]);
  return { commits: commits.sort(), touched, undone, operation: code === 0 ? "update" : "force" };
}

test("each ref's operation, commits and paths agree with git", async () => {
  const operations = new Set();
  const agrees = async ({ nodes, format, filter, held, known, tips, flags, period }) => {
    const work = scratch();
    await git(work, "init", "--bare", "--template=", `--object-format=${format}`);
    await tryGit(work, ["fast-import"], `${importScript(nodes, format, period).join("\n")}\n`);
    const ids = (await git(work, "rev-parse", ...nodes.map((_, at) => `n${at}`))).split("\n");
    const branches = held.map((number) => ids[number % ids.length]);
    const remote = await upstream.create(undefined, { format, filter });
    const specs = branches.map((id, index) => `${id}:refs/heads/${index ? `b${index}` : "main"}`);
    await git(work, "push", remote.path, ...specs, `${branches.at(-1)}:refs/heads/other`);

    const commands = [
      { ref: "refs/heads/main", old: branches[0] },
      { ref: "refs/heads/new", old: null },
      { ref: "refs/heads/other", old: branches.at(-1) },
    ].map((command, index) => ({ ...command, new: ids.at(-1 - (tips[index] % 6)) }));
    const omitted = branches.filter((_, index) => known[index]).map((id) => `^${id}`);
    const pack = await packOf(work, [...commands.map((one) => one.new), ...omitted], flags);
    const push = pushOf(commands, pack, format);
    const { refs } = await inspectPush(push, uploadPackAt(remote.url), SERVER_LIMITS);

    for (const ref of refs) {
      const expected = await gitsView(work, branches[0], ref.old, ref.new);
      expect(ref.operation).toBe(ref.old ? expected.operation : "create");
      expect(ref.commits.map(({ id }) => id).sort()).toEqual(expected.commits);
      expect(ref.paths.touched).toEqual(expected.touched);
      expect(ref.paths.undone).toEqual(expected.undone);
      operations.add(ref.operation);
      if (ref.paths.inherited) operations.add("catching up");
    }
  };
  await fc.assert(fc.asyncProperty(scenario, agrees), { ...SEED, numRuns: 40, endOnFailure: true });
  expect(operations.size).toBe(4);
});
