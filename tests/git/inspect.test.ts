/** Pushes that stock git would not send, and upstreams that fail. */
import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import { inspectPush } from "../../src/git/inspect.ts";
import { SERVER_LIMITS } from "../../src/git/limits.ts";
import { section, streamOf } from "../../src/git/pkt-line.ts";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import {
  commit,
  entry,
  limitsWith,
  object,
  PEOPLE,
  pack,
  packOf,
  project,
  pushOf,
  rootCommit,
  tree,
  uploadPackAt,
} from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

const MAIN = "refs/heads/main";
const ABSENT = "f".repeat(40);
const TEXT = Array.from({ length: 500 }, (_, line) => `line ${line}\n`).join("");
const unknown = (words) => ({ unknown: expect.stringContaining(words) });

const { work, remote, direct } = await project(upstream);
const post = uploadPackAt(remote.url);
const first = await commit(work, "first", { "a.txt": TEXT });
await direct("main");
const second = await commit(work, "second", { "a.txt": `${TEXT}more\n`, "b.txt": "b\n" });
const third = await commit(work, "third", { "a.txt": `${TEXT}more\nand more\n` });

async function inspect({ old = first, tip = third, bytes, flags, send = post, limits } = {}) {
  const sent = bytes ?? (await packOf(work, [tip, `^${first}`], flags));
  return inspectPush(pushOf([{ ref: MAIN, old, new: tip }], sent), send, limitsWith(limits));
}

const crafted = (objects, limits) =>
  inspect({ old: null, tip: objects[0].id, bytes: pack(objects.map(entry)), limits });

test("a commit hidden in the pack of an otherwise identical push is refused", async () => {
  const bytes = await packOf(work, [third, `^${first}`]);
  await expect(inspect({ tip: second, bytes })).rejects.toMatchObject({
    code: "UNREACHABLE_OBJECT",
  });
  expect((await inspect({ tip: second })).refs[0].commits).toHaveLength(1);
});

test("a commit cannot hide by posing as where the ref already is", async () => {
  await expect(inspect({ old: second })).rejects.toMatchObject({ code: "STALE_REF" });
});

test("a submodule entry hides no commit, and a file entry no tree", async () => {
  const empty = tree();
  const hidden = rootCommit(empty.id);
  const holding = (mode, { id }) => {
    const root = tree([mode, "x", id]);
    return crafted([rootCommit(root.id), root, hidden, empty]);
  };
  await expect(holding("160000", hidden)).rejects.toMatchObject({ code: "UNREACHABLE_OBJECT" });
  await expect(holding("100644", empty)).rejects.toThrow("is used as a blob");
});

test.each([[["--thin"]], [["--thin", "--delta-base-offset"]]])(
  "a thin pack's bases come from upstream: %j",
  async (flags) => {
    const bytes = await packOf(work, [third, `^${first}`], flags);
    expect(bytes.length).toBeLessThan((await packOf(work, [third, `^${first}`])).length - 500);
    const { diff } = await inspect({ bytes });
    expect((await diff(MAIN)).text).toContain(" line 499\n+more\n+and more\n");
  },
);

test("a delta on a base that nobody holds is refused", async () => {
  const bytes = pack([entry({ type: "id", base: Buffer.from(ABSENT, "hex"), data: [0, 0] })]);
  await expect(inspect({ bytes })).rejects.toMatchObject({ code: "MISSING_OBJECT" });
});

test("ancestry that cannot be proven is force", async () => {
  for (const lie of [{ old: ABSENT }, { tip: ABSENT, bytes: pack([]) }]) {
    const [ref] = (await inspect(lie)).refs;
    expect(ref).toMatchObject({ operation: "force", paths: unknown("neither it nor upstream") });
  }
});

test("a deletion must name where the ref is", async () => {
  const remove = (old) =>
    inspectPush(pushOf([{ ref: MAIN, old, new: null }], Buffer.alloc(0)), post, SERVER_LIMITS);
  await expect(remove(ABSENT)).rejects.toMatchObject({ code: "STALE_REF" });
  expect((await remove(first)).refs[0].operation).toBe("delete");
});

const altered = (change) => async (body) =>
  streamOf(change(await new Response(await post(body)).bytes()));

test.each([
  ["could not be reached", () => Promise.reject(new Error("token s3cret"))],
  ["Upstream", async () => streamOf()],
  ["Upstream", async () => streamOf(section(["ERR s3cret"]))],
  ["broken or cut short", async () => streamOf(Buffer.from("<html>s3cret"))],
  ["broken or cut short", altered((bytes) => bytes.subarray(0, -4))],
])("a failing upstream gives unknown, never an empty list: %s", async (words, send) => {
  const proven = await inspect({ send });
  expect(proven.refs[0]).toMatchObject({ operation: "update", paths: unknown(words) });
  expect(proven.refs[0].commits).toHaveLength(2);
  expect(await proven.diff(MAIN)).toEqual(unknown(words));
  const bare = await inspect({ send, bytes: pack([]) });
  expect(bare.refs[0]).toMatchObject({ operation: "force", commits: unknown(words) });
  const created = await inspect({ send, old: null });
  expect(created.refs[0]).toMatchObject({ operation: "create", commits: unknown(words) });
  expect(JSON.stringify([proven, bare, created])).not.toContain("s3cret");
});

test("an upstream that never stops is cut off", async () => {
  const pull = (controller) => controller.enqueue(Buffer.from("0005\x01".repeat(1000)));
  const send = async () => new ReadableStream({ pull });
  const { refs } = await inspect({ send, limits: { fetchedBytes: 1_000_000 } });
  expect(refs[0].paths).toEqual(unknown("1000000 bytes fetched"));
});

test.each([
  [{ commits: 1 }, "1 commits"],
  [{ paths: 1 }, "1 changed paths"],
  [{ upstreamRequests: 0 }, "0 requests"],
  [{ steps: 12 }, "12 steps"],
  [{ openTreeBytes: 100 }, "100 bytes of trees"],
])("past %j the paths are unknown, and a fast-forward is still one", async (limits, words) => {
  const { refs } = await inspect({ limits });
  expect(refs[0]).toMatchObject({ operation: "update", paths: unknown(words) });
});

test.each([
  ["files", object("blob", "x"), "100644"],
  ["empty directories", tree(), "40000"],
])("a few trees that spell a trillion %s end in unknown", async (_, leaf, mode) => {
  const objects = [leaf];
  for (let level = 0; level < 12; level++) {
    const names = [..."0123456789"];
    objects.unshift(tree(...names.map((name) => [level ? "40000" : mode, name, objects[0].id])));
  }
  const { refs } = await crafted([rootCommit(objects[0].id), ...objects], { steps: 100_000 });
  expect(refs[0].paths).toEqual(unknown("over the limit"));
});

test("directories nested without end give unknown", async () => {
  const objects = [tree()];
  while (objects.length < 3000) objects.unshift(tree(["40000", "d", objects[0].id]));
  const { refs } = await crafted([rootCommit(objects[0].id), ...objects]);
  expect(refs[0].paths).toEqual(unknown("A path is over 4096 bytes"));
});

test("a tree that only an older commit holds is fetched when it is met", async () => {
  const moved = tree(["40000", "old", await git(work, "rev-parse", `${first}^{tree}`)]);
  const { refs } = await crafted([rootCommit(moved.id), moved]);
  expect(refs[0].paths.touched).toEqual(["old/a.txt"]);
});

test("a new branch cannot undo a change by merging an older commit, whatever the clocks said", async () => {
  const { work, remote, direct } = await project(upstream);
  async function atOneTime(source: string, ...parents: string[]) {
    const lines = [`tree ${await git(work, "rev-parse", `${source}^{tree}`)}`];
    const text = `${[...lines, ...parents.map((id) => `parent ${id}`)].join("\n")}\n${PEOPLE}\nsubject\n`;
    return (
      await tryGit(work, ["hash-object", "-w", "-t", "commit", "--stdin"], text)
    ).stdout.trim();
  }
  const unsafe = await atOneTime(await commit(work, "unsafe", { "ci.yml": "unsafe\n" }));
  const fixed = await atOneTime(await commit(work, "fixed", { "ci.yml": "fixed\n" }), unsafe);
  for (const main of [fixed, await atOneTime(fixed, fixed)]) {
    await direct(`${main}:${MAIN}`);
    for (const parents of [
      [unsafe, fixed],
      [fixed, unsafe],
    ]) {
      for (const [source, undone] of [
        [unsafe, ["ci.yml"]],
        [fixed, []],
      ]) {
        const tip = await atOneTime(source, ...parents);
        const command = { ref: "refs/heads/new", old: null, new: tip };
        const push = pushOf([command], await packOf(work, [tip, `^${main}`]));
        const { refs } = await inspectPush(push, uploadPackAt(remote.url), SERVER_LIMITS);
        expect(refs[0].paths).toEqual({ touched: [], undone });
      }
    }
  }
});

test("a new branch's diff shows what it takes from either of two merge bases", async () => {
  const { work, push, direct } = await project(upstream);
  const root = await commit(work, "root", { one: TEXT, two: TEXT });
  const sides = [];
  for (const name of ["one", "two"]) {
    await git(work, "checkout", "--detach", root);
    sides.push(await commit(work, name, { [name]: `check ${name}\n${TEXT}` }));
  }
  await git(work, "merge", "-m", "main", sides[0]);
  await direct(`HEAD:${MAIN}`);
  await git(work, "checkout", "--detach", sides[0]);
  await git(work, "merge", "--no-commit", sides[1]);
  await commit(work, "tidy", { one: `${TEXT}tidy\n`, two: `${TEXT}tidy\n` });
  const { text } = await (await push(["HEAD:refs/heads/new"])).diff("refs/heads/new");
  expect(text.match(/^-check.*/gm)).toEqual(["-check one", "-check two"]);
  expect(text).toContain(`against merge base ${sides[0].slice(0, 12)}`);
});
