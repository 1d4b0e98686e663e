/** What a force push or a deletion gives up, against `git rev-list`; and commits' messages. */
import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import { inspectPush } from "../../src/git/inspect.ts";
import { bodyOf } from "../../src/git/objects.ts";
import { git, startGitUpstream } from "../support/git-upstream.ts";
import {
  commit,
  limitsWith,
  object,
  PEOPLE,
  packOf,
  project,
  pushOf,
  uploadPackAt,
} from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

const { work, remote, direct } = await project(upstream);
const root = await commit(work, "root", { "a.txt": "a" });
const shared = await commit(work, "shared");
const main = await commit(work, "main");
await git(work, "checkout", "-b", "topic", shared);
const topic = await commit(work, "topic");
await direct("main", "topic", "topic:refs/heads/twin");
await git(work, "checkout", "--detach", root);
const rewritten = await commit(work, "rewritten");

const move = (name, old, to = null) => ({ ref: `refs/heads/${name}`, old, new: to });

async function lostBy(commands, revisions = [], limits = {}) {
  const pack = revisions[0] ? await packOf(work, revisions) : Buffer.alloc(0);
  const push = pushOf(commands, pack);
  return (await inspectPush(push, uploadPackAt(remote.url), limitsWith(limits))).lost(commands[0]);
}

test.each([
  ["a rewrite", [move("main", main, rewritten)], [rewritten, `^${root}`], [rewritten]],
  ["a rewind", [move("main", main, shared)], [], [shared]],
  ["a move whose pack resends history", [move("main", main, topic)], [topic], [topic]],
  ["a deletion", [move("main", main)], [], [topic]],
  ["the deletion of one of two twins", [move("topic", topic)], [], [topic]],
  ["the deletion of both", [move("topic", topic), move("twin", topic)], [], [main]],
])("%s loses what git says", async (_, commands, revisions, kept) => {
  const expected = await git(work, "rev-list", commands[0].old, "--not", ...kept);
  expect((await lostBy(commands, revisions)).map(({ id }) => id).join("\n")).toBe(expected);
});

test("a loss that is too long to list is unknown, and never empty", async () => {
  expect(await lostBy([move("main", main, root)], [], { commits: 1 })).toEqual({
    unknown: expect.stringContaining("limit of 1 commits"),
  });
});

test("a message's body is safe to print, and says where it is cut", () => {
  const body = (message) => bodyOf(object("commit", `tree ${root}\n${PEOPLE}\n${message}`));
  expect(body("subject\n")).toEqual([]);
  expect(body("subject\r\n\r\none\ttwo\r\n\n\u001b[2J\n")).toEqual(["one  two", "", "\\u{1b}[2J"]);
  expect(body(`subject\n\n${"long ".repeat(1000)}`).at(-1)).toContain("is not shown");
});
