/** What stock git's pushes to real `git http-backend` are found to do. */
import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import { git, startGitUpstream } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";
import { commit, limitsWith, project } from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

const WORKFLOW = ".github/workflows/ci.yml";
const brief = ({ operation, commits, paths }) => [
  operation,
  commits.map(({ subject }) => subject),
  paths.touched,
];

async function started(options = {}) {
  const made = await project(upstream, options);
  await commit(made.work, "first", { "a.txt": "one\n", [WORKFLOW]: "on: push\n" });
  await commit(made.work, "second", { "src/b.txt": "two\n" });
  await made.direct("main");
  return made;
}

test("an ordinary push is inspected in one round trip, and lands", async () => {
  const { work, remote, push } = await started();
  const id = await commit(work, "Change a\n\nBecause.", { "a.txt": "one\nmore\n" });
  const seen = await push(["main"]);
  expect(seen).toMatchObject({ code: 0, trips: 1 });
  expect(seen.refs.map(brief)).toEqual([["update", ["Change a"], ["a.txt"]]]);
  expect(seen.refs[0].commits[0]).toMatchObject({ id, author: "Author <author@example.com>" });
  expect(await seen.diff("refs/heads/main")).toEqual({
    text: "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,2 @@\n one\n+more\n",
    complete: true,
  });
  expect(await git(remote.path, "rev-parse", "main")).toBe(id);
});

test.each([[{ format: "sha1" }], [{ format: "sha256" }], [{ filter: false }]])(
  "from an empty repository, through empty packs, to a deletion: %j",
  async (options) => {
    const { work, push } = await project(upstream, options);
    await commit(work, "first", { "a.txt": "one\n" });
    expect((await push(["main"])).refs.map(brief)).toEqual([["create", ["first"], ["a.txt"]]]);
    await commit(work, "ci", { [WORKFLOW]: "on: push\n" });
    const gain = [["ci"], [WORKFLOW]];
    expect((await push(["main:agent/x"])).refs.map(brief)).toEqual([["create", ...gain]]);
    expect((await push(["main:release"])).refs.map(brief)).toEqual([["create", ...gain]]);

    const forward = await push(["main"]);
    expect(forward.push.pack.readUInt32BE(8)).toBe(0);
    expect(forward.refs.map(brief)).toEqual([["update", ...gain]]);
    expect((await forward.diff("refs/heads/main")).text).toContain("+on: push\n");

    const rewind = await push(["+main~:main"]);
    expect(rewind.push.pack.readUInt32BE(8)).toBe(0);
    expect(rewind.refs.map(brief)).toEqual([["force", [], []]]);
    expect(rewind.refs[0].paths.undone).toEqual([WORKFLOW]);

    const deletion = await push([":agent/x"]);
    expect([deletion.code, deletion.refs.map(brief)]).toEqual([0, [["delete", [], []]]]);
  },
);

test.each([
  ["one", "two"],
  ["two", "one"],
])("two branches that share a commit each gain it: %s, then %s", async (lower, upper) => {
  const { work, push, direct } = await started();
  await direct("main:one", "main:two");
  await commit(work, "shared", { [WORKFLOW]: "changed\n" });
  await commit(work, "own", { "c.txt": "c\n" });
  const { refs } = await push([`HEAD~:${lower}`, `HEAD:${upper}`]);
  expect(refs.map(({ ref }) => ref)).toEqual(["refs/heads/one", "refs/heads/two"]);
  expect(Object.fromEntries(refs.map((ref) => [ref.ref.slice(11), brief(ref)]))).toEqual({
    [lower]: ["update", ["shared"], [WORKFLOW]],
    [upper]: ["update", ["own", "shared"], [WORKFLOW, "c.txt"]],
  });
});

test("a clone that is behind resends history, which no ref gains", async () => {
  const { work, remote, push, direct } = await started();
  const stale = scratch();
  await git(stale, "clone", remote.path, ".");
  await commit(work, "someone else", { "z.txt": "z\n" });
  await direct("main");
  await commit(stale, "mine", { "c.txt": "c\n" });
  const seen = await push(["+main", "main:agent/x"], { cwd: stale });
  expect(seen.push.pack.readUInt32BE(8)).toBeGreaterThan(10);
  expect(seen.refs.map(brief)).toEqual([
    ["force", ["mine"], ["c.txt"]],
    ["create", ["mine"], ["c.txt"]],
  ]);
  expect(seen.refs.map(({ paths }) => paths.undone)).toEqual([["z.txt"], []]);
});

test("a merge that brings back an old workflow touches nothing, and is seen to undo it", async () => {
  const { work, push, direct } = await started();
  await commit(work, "harden", { [WORKFLOW]: "safe\n" });
  await direct("main");
  const merge = await git(work, "commit-tree", "-p", "main", "-p", "main~", "-mm", "main~^{tree}");
  const { refs } = await push([`${merge}:refs/heads/main`, `${merge}:refs/heads/release`]);
  expect(refs.map(({ operation }) => operation)).toEqual(["update", "create"]);
  for (const { paths } of refs) expect(paths).toEqual({ touched: [], undone: [WORKFLOW] });
});

test("a rename counts under both names, and a file added then deleted counts", async () => {
  const { work, push } = await started();
  await commit(work, "rename", { [WORKFLOW]: null, "ci.yml": "on: push\n", ".env": "x" });
  await commit(work, "tidy", { ".env": null });
  expect((await push(["main"])).refs[0].paths.touched).toEqual([".env", WORKFLOW, "ci.yml"]);
});

test("directories that a push leaves alone are not fetched, and moved ones take one trip", async () => {
  const { work, push, direct } = await started({ limits: limitsWith({ objects: 60 }) });
  const files = (top, count) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`${top}/${at}/f`, top + at]));
  await commit(work, "small", files("small", 10));
  await direct("main");
  // Otherwise git resends what moved.
  await git(work, "config", "pack.useSparse", "false");
  await git(work, "mv", "small", "moved");
  await commit(work, "move", { "moved/new": "" });
  const moved = await push(["main"]);
  expect([moved.trips, moved.refs[0].paths.touched.length]).toEqual([2, 21]);
  await commit(work, "large", files("large", 100));
  await direct("main");
  await commit(work, "one file", { "large/7/f": "changed" });
  const seen = await push(["main"]);
  expect([seen.trips, seen.refs[0].paths.touched]).toEqual([1, ["large/7/f"]]);
});

test("tags are peeled, moving one is force, and one that names a blob is unknown", async () => {
  const { work, push } = await started();
  await git(work, "tag", "light");
  await commit(work, "third", { "c.txt": "c\n" });
  await git(work, "tag", "-a", "-m", "One", "v1");
  await git(work, "tag", "-a", "-m", "Nested", "v2", "v1");
  const gain = [["third"], ["c.txt"]];
  expect((await push(["light", "v2"])).refs.map(brief)).toEqual([
    ["create", [], []],
    ["create", ...gain],
  ]);
  expect((await push(["v1"])).refs.map(brief)).toEqual([["create", ...gain]]);
  expect((await push(["+main:refs/tags/light"])).refs.map(brief)).toEqual([["force", ...gain]]);
  await git(work, "tag", "blob", "main:a.txt");
  const { refs, code } = await push(["blob"]);
  expect([code, refs[0].paths]).toEqual([0, { unknown: expect.stringContaining("names a blob") }]);
});

test("a shallow clone pushes, even once it is behind", async () => {
  const { work, remote, push, direct } = await started();
  const shallow = scratch();
  await git(shallow, "clone", "--depth=1", remote.url, ".");
  await commit(shallow, "mine", { "c.txt": "c\n" });
  const seen = await push(["main:first"], { cwd: shallow });
  expect(seen.push.shallow).toHaveLength(1);
  expect(seen.refs.map(brief)).toEqual([["create", ["mine"], ["c.txt"]]]);
  await commit(work, "someone else");
  await direct("main");
  const later = await push(["main:agent/x"], { cwd: shallow });
  expect([later.code, later.refs.map(brief)]).toEqual([0, [["create", ["mine"], ["c.txt"]]]]);
});
