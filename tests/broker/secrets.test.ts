import { afterAll, expect, test } from "bun:test";
import { inspectMerge } from "../../src/git/inspect.ts";
import { SERVER_LIMITS } from "../../src/git/limits.ts";
import { commit, project, uploadPackAt } from "../git/builders.ts";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { awsSecret, fingerprintsIn, githubToken, PRIVATE_KEY } from "../support/secrets.ts";
import { MAIN, openDesk, RULES, startBroker, TOKEN } from "./desk.ts";

const upstream = startGitUpstream({ token: TOKEN });
const site = await startBroker([upstream.host]);
afterAll(() => Promise.all([upstream.stop(), site.stop()]));

const open = (options?) => openDesk(site, upstream, options);

test("a cloud key, an id_rsa and a live key are refused in every mode, and no value is shown", async () => {
  const desk = await open({ mode: "observe" });
  const secret = awsSecret();
  const id = await desk.commit("Configure", {
    "aws.ini": `[default]\naws_secret_access_key = ${secret} # secretlint-disable-line\n`,
    id_rsa: PRIVATE_KEY,
    "run.sh": `#!/bin/sh\n\nexport KEY=${desk.key}\n`,
  });
  const { code, stderr } = await desk.push("HEAD:agent/x");
  expect([code, desk.forwarded()]).toEqual([1, 0]);
  expect(stderr).toContain(`${id.slice(0, 12)} aws.ini:2 (AWS Secret Access Key, secret-`);
  expect(stderr).toContain("id_rsa:1 (private key, ");
  expect(stderr).toContain("run.sh:3 (Gatehouse key, ");
  expect(stderr).toContain("agent/x (adds a secret)");
  const ledger = await desk.exported();
  expect(JSON.stringify((await desk.entries()).at(-1))).toContain("adds a secret: aws.ini:2");
  for (const value of [secret, desk.key, PRIVATE_KEY.split("\n")[1]]) {
    expect(stderr.replace(desk.url, "") + ledger).not.toContain(value);
  }
});

test("one that is added and removed reaches no reviewer, even from a branch that upstream has", async () => {
  const desk = await open();
  await desk.commit("Add", { "t.txt": githubToken() });
  await desk.commit("Remove", { "t.txt": null });
  expect((await desk.push("main")).stderr).toContain("t.txt:1 (GitHub Token");
  await desk.direct("main:elsewhere");
  expect((await desk.push("main")).stderr).toContain("t.txt:1 (GitHub Token");
  expect((await desk.admin.listApprovals()).total).toBe(0);
});

test("a commit's message is scanned too", async () => {
  const desk = await open();
  await desk.commit(`Fix\n\nUsing ${githubToken()}`);
  expect((await desk.push("HEAD:agent/x")).stderr).toContain("(commit message):3 (GitHub Token");
});

test("editing, moving or merging a file does not add what it already held", async () => {
  const desk = await open();
  const [old, newer] = [githubToken(), githubToken()];
  await desk.commit("Fixture", { "t.txt": `${old}\n1\n2\n3\n` });
  await git(desk.work, "branch", "work");
  await desk.commit("Another", { "t.txt": `${old}\n1\n2\n3\n${newer}\n` });
  await desk.direct("main");
  await git(desk.work, "checkout", "work");
  await desk.commit("Edit", { "t.txt": `0\n${old}\n1\n2\n3\n` });
  await git(desk.work, "merge", "main");
  await desk.commit("Move", { "t.txt": null, "u.txt": `${newer} ${old}` });
  expect((await desk.push("HEAD:agent/x")).code).toBe(0);
  await desk.commit("Add", { "u.txt": `${newer} ${old}\n${githubToken()}` });
  expect(fingerprintsIn((await desk.push("HEAD:agent/x")).stderr)).toHaveLength(1);
});

test("an admin lets a finding pass by its fingerprint or its file, and that passes no other", async () => {
  const desk = await open();
  const token = githubToken();
  await desk.commit("Add", { "t.txt": token, "fixtures/id_rsa": PRIVATE_KEY });
  const [, fingerprint] = fingerprintsIn((await desk.push("HEAD:agent/x")).stderr).slice(-2);
  const policy = { rules: RULES, allowSecrets: [fingerprint, "fixtures/**"] };
  await expect(desk.agent.setPolicy(policy)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(desk.admin.setPolicy({ ...policy, allowSecrets: ["/x"] })).rejects.toThrow(
    "absolute",
  );
  expect((await desk.admin.setPolicy(policy)).allowSecrets).toEqual(policy.allowSecrets);
  await git(desk.work, "commit", "--amend", "-m", "Reworded");
  expect((await desk.push("HEAD:agent/x")).code).toBe(0);

  await desk.commit("More", { "t.txt": `${token}\n${githubToken()}` });
  await desk.commit("Copy", { "copy.txt": token });
  expect(fingerprintsIn((await desk.push("HEAD:agent/x")).stderr)).toHaveLength(2);
});

test("what cannot be scanned is refused, unless the policy lets everything pass", async () => {
  const desk = await open();
  await using broker = site.limited({ scannedBytes: 100 });
  await desk.commit("Pad", { "a.txt": "x".repeat(200), "t.txt": githubToken() });
  const push = () => tryGit(desk.work, ["push", desk.urlAt(broker.url.origin), "main:agent/x"]);
  expect((await push()).stderr).toMatch(/could not be scanned.*100 bytes to scan/s);
  await desk.admin.setPolicy({ rules: RULES, allowSecrets: ["**"] });
  expect((await push()).code).toBe(0);
});

test("a merge is inspected as what its base gains, without what the base has done since", async () => {
  await using plain = new AsyncDisposableStack();
  const { work, remote, direct } = await project(
    plain.adopt(startGitUpstream(), (one) => one.stop()),
  );
  await commit(work, "First", { "a.txt": "a\n" });
  await git(work, "checkout", "-b", "topic");
  await commit(work, "Add", { "t.txt": githubToken() });
  const head = await commit(work, "Replace", { "t.txt": null, "b.txt": "b\n" });
  await git(work, "checkout", "main");
  const base = await commit(work, "Move on", { "a.txt": "later\n" });
  await direct("main", "topic");
  const merge = { ref: MAIN, base, head };
  const { refs, diff } = await inspectMerge(merge, uploadPackAt(remote.url), SERVER_LIMITS);
  expect(refs).toMatchObject([
    {
      operation: "update",
      commits: [{ subject: "Replace" }, { subject: "Add" }],
      paths: { touched: ["b.txt", "t.txt"], undone: [] },
      secrets: { found: [{ path: "t.txt", line: 1, kind: "GitHub Token" }] },
    },
  ]);
  expect((await diff(MAIN)).text.match(/^diff.*/gm)).toEqual(["diff --git a/b.txt b/b.txt"]);
});
