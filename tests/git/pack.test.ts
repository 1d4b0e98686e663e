import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { GitError } from "../../src/git/errors.ts";
import { Budget } from "../../src/git/limits.ts";
import { linksOf, parseCommit, parseTree } from "../../src/git/objects.ts";
import { readPack } from "../../src/git/pack.ts";
import { git } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";
import {
  commit,
  entry,
  limitsWith,
  object,
  PEOPLE,
  pack,
  packOf,
  SEED,
  seal,
  tree,
  varint,
} from "./builders.ts";

const open = (bytes, limits, format = "sha1") =>
  readPack(bytes, format, new Budget(limitsWith(limits)));
const blob = object("blob", "0123456789");
const whole = entry(blob);
const onBlob = (...data) => entry({ type: "id", base: Buffer.from(blob.id, "hex"), data });
const ID = "a".repeat(40);

test.each(["sha1", "sha256"])("git's own %s packs give git's own objects", async (format) => {
  const work = scratch();
  await git(work, "init", `--object-format=${format}`);
  // Long enough for copies of 64 KiB, whose length is written as zero.
  let text = Array.from({ length: 20_000 }, (_, line) => `line ${line}\n`).join("");
  for (let round = 0; round < 5; round++) {
    text = text.replace(`line ${round * 111}\n`, "changed\n");
    await commit(work, `round ${round}`, { "d/a.txt": text, empty: "" });
  }
  await git(work, "tag", "-a", "-m", "One", "v1");
  const listed = await git(work, "cat-file", "--batch-all-objects", "--batch-check");
  for (const flags of [[], ["--delta-base-offset"], ["--compression=0"]]) {
    const objects = [...(await open(await packOf(work, ["v1"], flags), {}, format)).values()];
    const ours = objects.map(({ id, type, data }) => `${id} ${type} ${data.length}`);
    expect(ours.sort().join("\n")).toBe(listed);
  }
});

test("a delta may come before its base", async () => {
  const objects = await open(pack([onBlob(10, 3, 0x91, 8, 2, 1, 0x21), whole]));
  expect([...objects.values()].map(({ data }) => `${data}`)).toEqual(["0123456789", "89!"]);
});

test.each([
  ["no header", seal(Buffer.from("JUNK\0\0\0\x02\0\0\0\0"))],
  ["checksum is wrong", Buffer.concat([pack([whole]), Buffer.of(0)])],
  ["cut short", pack([whole], 2)],
  ["data follows", pack([whole, whole], 1)],
  ["unknown type", pack([entry({ type: 5, data: "x" })])],
  ["not of its stated size", pack([entry({ ...blob, size: 11 })])],
  ["does not inflate", pack([entry({ type: "blob", data: Buffer.alloc(1e7), size: 50_000 })])],
  ["size is too long", pack([Buffer.alloc(20, 0xbf)])],
  ["not an earlier object", pack([whole, entry({ type: "offset", base: [0], data: [0, 0] })])],
  ["not an earlier object", pack([whole, entry({ type: "offset", base: [3], data: [0, 0] })])],
  ["base is missing", pack([onBlob(10, 10, 0x90, 10)])],
  ["does not fit its base", pack([whole, onBlob(9, 1, 1, 65)])],
  ["outside its base", pack([whole, onBlob(10, 5, 0x91, 8, 5)])],
  ["reserved instruction", pack([whole, onBlob(10, 1, 0)])],
  ["over its stated size", pack([whole, onBlob(10, 1, 0x90, 10)])],
  ["short of its stated size", pack([whole, onBlob(10, 20, 0x90, 10)])],
  ["250000 objects", pack([], 2 ** 32 - 1)],
  ["bytes once inflated", pack([entry({ ...blob, size: 2 ** 40 })])],
  ["bytes once inflated", pack([whole, onBlob(10, ...varint(2 ** 40), 0x90, 10)])],
])("a lying pack is refused: %s", async (words, bytes) => {
  await expect(open(bytes)).rejects.toThrow(words);
});

test("each cap admits its own value, and no more", async () => {
  const entries = [whole];
  for (let link = 0; link < 3; link++) {
    const data = [10, 10, 0x90, 9, 1, link];
    entries.push(entry({ type: "offset", base: [entries.at(-1).length], data }));
  }
  for (const [cap, value] of Object.entries({ deltaDepth: 3, objects: 4, inflatedBytes: 58 })) {
    expect((await open(pack(entries), { [cap]: value })).size).toBe(4);
    await expect(open(pack(entries), { [cap]: value - 1 })).rejects.toThrow(`of ${value - 1} `);
  }
});

test("a flood of tiny delta instructions is refused", async () => {
  const flood = onBlob(10, ...varint(1000), ...Array(1000).fill([0x90, 1]).flat());
  await expect(open(pack([whole, flood]), { steps: 100 })).rejects.toThrow("100 steps");
});

const damaged = (bytes) =>
  fc
    .tuple(fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255))), fc.nat(3))
    .map(([edits, cut]) => {
      const copy = Buffer.from(bytes);
      for (const [at, value] of edits.slice(0, 3)) copy[at] = value;
      return copy.subarray(0, copy.length - cut);
    });

test("a damaged pack with a good checksum, or a random delta, fails only as a GitError", async () => {
  const sound = pack([whole, onBlob(10, 3, 0x91, 8, 2, 1, 0x21)]).subarray(0, -20);
  const deltas = fc.uint8Array().map((data) => pack([whole, onBlob(10, ...data)]));
  const property = fc.asyncProperty(fc.oneof(damaged(sound).map(seal), deltas), (bytes) =>
    open(bytes).then(
      (objects) => objects.size <= 2,
      (error) => error instanceof GitError,
    ),
  );
  await fc.assert(property, { ...SEED, numRuns: 2000 });
});

test("a damaged object gives well-formed links, or a GitError", async () => {
  const samples = [
    object("commit", `tree ${ID}\nparent ${ID}\n${PEOPLE}\nsubject\n`),
    object("tag", `object ${ID}\ntype commit\ntag v1\n\nOne\n`),
    tree(["100644", "a", ID], ["40000", "b", ID]),
  ].map(({ type, data }) => damaged(data).map((bytes) => object(type, bytes)));
  const property = fc.property(fc.oneof(...samples), (sample) => {
    try {
      return linksOf(sample).every(({ id }) => /^[0-9a-f]{40}$/.test(id));
    } catch (error) {
      return error instanceof GitError;
    }
  });
  await fc.assert(property, { ...SEED, numRuns: 2000 });
});

const file = (name, mode = "100644") => [mode, name, ID];

test.each([
  ["a parent after the author", object("commit", `tree ${ID}\n${PEOPLE}parent ${ID}\n\nx`)],
  ["two trees", object("commit", `tree ${ID}\ntree ${ID}\n${PEOPLE}\nx`)],
  ["two authors", object("commit", `tree ${ID}\n${PEOPLE}${PEOPLE}\nx`)],
  ["an id in capitals", object("commit", `tree ${ID.toUpperCase()}\n${PEOPLE}\nx`)],
  ["a NUL in a header", object("commit", `tree ${ID}\n${PEOPLE}x \0\n\nx`)],
  ["a tag of two objects", object("tag", `object ${ID}\ntype tag\ntag v\nobject ${ID}\n\n`)],
  ["a name twice", tree(file("a"), file("a"))],
  ["a file and a directory of one name", tree(file("a"), file("a.b"), file("a", "40000"))],
  ["unsorted entries", tree(file("b"), file("a"))],
  ["an odd mode", tree(file("a", "40755"))],
  ...["", ".", "..", ".GIT", "a/b"].map((name) => [`the name "${name}"`, tree(file(name))]),
])("an object that could be read in two ways is refused: %s", (_, sample) => {
  expect(() => linksOf(sample)).toThrow("Check it with git fsck");
});

test("signed commits, and the modes of old versions of git, are read as git reads them", () => {
  const signed = `tree ${ID}\n${PEOPLE}gpgsig begin\n \n parent ${ID}\n\n\nSubject\r\nbody`;
  expect(parseCommit(object("commit", signed))).toMatchObject({ parents: [], subject: "Subject" });
  const entries = parseTree(tree(file("a", "100664"), file("b", "040000")));
  expect([...entries.values()].map(({ mode }) => mode)).toEqual(["100644", "40000"]);
});
