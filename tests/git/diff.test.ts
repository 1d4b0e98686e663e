import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { commit, limitsWith, project, SEED } from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

async function diffOf(before, after, limits = {}) {
  const { work, push, direct } = await project(upstream, { limits: limitsWith(limits) });
  await commit(work, "before", before);
  await direct("main");
  await commit(work, "after", after);
  return { work, ...(await (await push(["main"])).diff("refs/heads/main")) };
}

test("git applies the diff of random files, and arrives at the pushed tree", async () => {
  const line = fc.constantFrom(
    "a\n",
    "b\n",
    "\tc\n",
    "\n",
    "--- a/x\n",
    "+\n",
    "é",
    "Not shown:\n",
  );
  const text = fc.array(line, { maxLength: 30, size: "max" }).map((lines) => lines.join(""));
  const pairs = [
    ...(await fc.sample(fc.tuple(fc.option(text), fc.option(text)), { ...SEED, numRuns: 150 })),
  ];
  const numbered = (word) => Array.from({ length: 1200 }, (_, at) => `${word}${at}\n`).join("");
  pairs.push([numbered("old"), numbered("new")], [null, ""], ["", null], ["", "x"], ["x", ""]);
  const files = pairs.map((pair, index) => [`f${index}`, ...pair]);
  const before = files.filter(([, from]) => from !== null).map(([name, from]) => [name, from]);
  const after = files.filter(([, from, to]) => from !== to).map(([name, , to]) => [name, to]);
  const diff = await diffOf(Object.fromEntries(before), Object.fromEntries(after));
  expect(diff.complete).toBe(true);
  await git(diff.work, "read-tree", "main~");
  expect(await tryGit(diff.work, ["apply", "--cached"], diff.text)).toMatchObject({ code: 0 });
  expect(await git(diff.work, "write-tree")).toBe(await git(diff.work, "rev-parse", "main^{tree}"));
});

test("a change of mode shows, and hidden characters are spelled out", async () => {
  const { work, push } = await project(upstream);
  await commit(work, "first", { "run.sh": "true\n" });
  await push(["main"]);
  chmodSync(join(work, "run.sh"), 0o755);
  await commit(work, "look\x1b[2J", { "a\nb": "x\u202ey\r\n" });
  const seen = await push(["main"]);
  expect(seen.refs[0].commits[0].subject).toBe("look\\u{1b}[2J");
  const { text } = await seen.diff("refs/heads/main");
  expect(text).toContain("+++ b/a\\u{a}b\n@@ -0,0 +1,1 @@\n+x\\u{202e}y\\u{d}\n");
  expect(text).toEndWith("diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n");
});

test("a file that is not text is named, with its sizes", async () => {
  const { text, complete } = await diffOf({ a: "1\n" }, { a: "1\0\n", b: Buffer.of(0xff) });
  expect([complete, ...text.match(/^Not shown.*/gm)]).toEqual([
    false,
    "Not shown: not UTF-8 text, 2 bytes before and 3 after.",
    "Not shown: not UTF-8 text, 0 bytes before and 1 after.",
  ]);
});

test.each([
  [{ diffFiles: 1 }, "Not shown: the rest of the diff, in 1 of 2 files."],
  [{ diffBytes: 100 }, "Not shown: the rest of the diff, in 1 of 2 files."],
  [{ diffBytes: 4000 }, "+x\nNot shown: the last 1673 lines for this file."],
  [{ diffBytes: 200 }, "Not shown: too large, 0 bytes before and 4000 after."],
  [{ upstreamRequests: 1 }, "Not shown: This push is over the limit of 1 requests"],
])("past %j the diff says what it leaves out", async (limits, words) => {
  const diff = await diffOf({ a: "1\n" }, { a: "2\n", b: "x\n".repeat(2000) }, limits);
  expect(diff).toMatchObject({ complete: false, text: expect.stringContaining(words) });
  expect(diff.text.length).toBeLessThan(limitsWith(limits).diffBytes + 100);
});
