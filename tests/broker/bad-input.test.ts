/** Clients that are not git, and upstreams that misbehave. */
import { afterAll, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import * as fc from "fast-check";
import { SERVER } from "../../src/doors/git/limits.ts";
import { blankSecrets } from "../../src/git/blank.ts";
import { packet, section, sideBand } from "../../src/git/pkt-line.ts";
import { writePush } from "../../src/git/push.ts";
import { chunked, entry, pack, packOf, pushOf, SEED } from "../git/builders.ts";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { openDesk, plainPush, startBroker, TOKEN } from "./desk.ts";

const upstream = startGitUpstream({ token: TOKEN });
/** Stands before upstream, and answers in its place whenever `meddle` does. */
let meddle = () => {};
const front = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    const { method, headers, url } = request;
    const body = method === "POST" ? await request.bytes() : undefined;
    const onward = url.replace(front.url.host, upstream.host);
    return (await meddle(request)) ?? fetch(onward, { method, headers, body });
  },
});
const site = await startBroker([upstream.host, front.url.host]);
afterAll(() => Promise.all([upstream.stop(), site.stop(), front.stop(true)]));

const desk = await openDesk(site, upstream);
await desk.configure({ upstream: desk.remote.url.replace(upstream.host, front.url.host) });
const tip = await desk.commit("second", { "b.txt": "b\n" });
const commands = [{ ref: "refs/heads/agent/x", old: null, new: tip }];
const good = await packOf(desk.work, [tip, `^${desk.first}`]);

test("a push cut short anywhere is refused, with nothing sent upstream", async () => {
  const [whole, before] = [writePush(pushOf(commands, good)), upstream.requests.length];
  const property = fc.asyncProperty(fc.integer({ min: 1, max: whole.length - 1 }), async (end) => {
    const answer = await desk.post(whole.subarray(0, end));
    expect(await answer.text()).toMatch(/INVALID_PROTOCOL|ng refs\/heads\/agent\/x invalid p/);
  });
  await fc.assert(property, { ...SEED, numRuns: 40 });
  expect(upstream.requests).toHaveLength(before);
});

const blob = { type: "blob", data: Buffer.from("x") };
test.each(
  [
    [400, "INVALID_PROTOCOL", Buffer.from("zzzz")],
    [400, "SIGNED_PUSH", Buffer.concat([packet("push-cert\0 report-status"), Buffer.from("0000")])],
    [400, "INVALID_REF", plainPush([{ ...commands[0], ref: "refs/heads/agent/../main" }], good)],
    [400, "INVALID_PACK", plainPush(commands, pack([entry({ ...blob, size: 9 })]))],
    [413, "PUSH_TOO_LARGE", plainPush(commands, pack([entry({ ...blob, size: 101 * 2 ** 20 })]))],
    [413, "PUSH_TOO_LARGE", plainPush(commands, pack([], 2 ** 31))],
    [415, "INVALID_CONTENT_TYPE", "0000", { "content-type": "text/plain" }],
    [415, "ENCODING_UNSUPPORTED", "0000", { "content-encoding": "gzip" }],
    [401, "API_KEY_MISSING", "0000", { authorization: "" }],
  ].map(([status, code, body, headers = {}]) => [status, code, body, headers]),
)("%d %s", async (status, code, body, headers) => {
  const before = upstream.requests.length;
  const answer = await desk.post(body, headers);
  expect([answer.status, (await answer.json()).code]).toEqual([status, code]);
  expect([site.logged.at(-1).code, upstream.requests.length]).toEqual([code, before]);
});

test("no name or query steers the upstream URL", async () => {
  const before = upstream.requests.length;
  const get = (path) =>
    fetch(`${site.url}/git/${path}`, { headers: { authorization: `Bearer ${desk.key}` } });
  const refs = "info/refs?service=git-upload-pack";
  for (const name of [
    "acme/app.git%2F..%2Fx",
    "acme%2Fapp/x",
    "acme/app%3F",
    "acme/%00",
    "acme/app:x",
  ]) {
    expect((await get(`${name}/${refs}`)).status).toBe(404);
  }
  expect((await get("acme/app.git/HEAD")).status).toBe(404);
  expect((await get("acme/app.git/info/refs?service=../x")).status).toBe(403);
  await (await get(`acme/app.git/${refs}&x=1`)).text();
  expect(upstream.requests.slice(before).map(({ path }) => path)).toEqual([
    `${new URL(desk.remote.url).pathname}/${refs}`,
  ]);
  expect(upstream.requests.at(-1).headers.get("authorization")).toBe(
    `Basic ${btoa(`x-access-token:${TOKEN}`)}`,
  );
});

const TEXT = { "content-type": "text/plain" };
const REFS = { "content-type": "application/x-git-upload-pack-advertisement" };
test.each([
  ["HTTP 401 (No: *** Basic ***). An admin must check", 401, TEXT, (said) => `No: ${said}`],
  ["No redirect is followed", 302, { location: desk.remote.url }, () => ""],
  ["not how a git server answers", 200, { "content-type": "text/html" }, (said) => said],
  ["remote error: ******", 200, REFS, (said) => packet(`ERR ${said}`)],
])(
  "upstream's error reaches the user without the credential: %s",
  async (words, status, headers, write) => {
    meddle = (request) =>
      new Response(write(`${TOKEN} ${request.headers.get("authorization")}`), { status, headers });
    const { stderr } = await tryGit(desk.work, ["fetch"]);
    expect(stderr).toContain(words);
    expect(stderr + JSON.stringify(site.logged)).not.toMatch(/s3cret|Basic \w/);
  },
);

test("secrets are blanked in text and packs pass untouched, however the stream is cut", async () => {
  const part = fc.tuple(fc.constantFrom(1, 2, 3), fc.array(fc.constantFrom("x", "0000", TOKEN)));
  const write = (parts, shown) =>
    Buffer.concat([
      ...parts.map(([band, words]) =>
        sideBand(band, Buffer.from(words.join("").replaceAll(TOKEN, band === 1 ? TOKEN : shown))),
      ),
      Buffer.from("00010000"),
    ]);
  const property = fc.asyncProperty(fc.array(part), fc.nat(80), async (parts, size) => {
    const stream = blankSecrets(chunked(write(parts, TOKEN), size + 1), [TOKEN]);
    expect(await new Response(stream).text()).toBe(`${write(parts, "*".repeat(TOKEN.length))}`);
  });
  await fc.assert(property, SEED);
});

test("if upstream cannot be inspected, the worst is assumed, and git is told why", async () => {
  meddle = ({ method }) => (method === "POST" ? new Response("", { status: 503 }) : undefined);
  const { stderr } = await desk.push("HEAD:agent/x");
  expect(stderr).toMatch(/rule "protected".*could not be inspected.*HTTP 503/s);
});

test.each([
  [403, "rejected"],
  [500, "unknown"],
])(
  "a %d from upstream is recorded as %s, even if the key is revoked meanwhile",
  async (status, word) => {
    const { key } = await desk.withRole("agent");
    meddle = async ({ url }) => {
      if (!url.endsWith("/git-receive-pack")) return;
      await desk.admin.revokeKey({ id: key.id });
      return new Response("", { status });
    };
    const told = await tryGit(desk.work, [
      "push",
      desk.urlAt(site.url, key.api_key),
      "HEAD:agent/x",
    ]);
    expect([told.code, told.stderr]).toEqual([1, expect.stringContaining(`HTTP ${status}`)]);
    const outcome = { kind: "outcome", status: "failure", refs: [{ status: word }] };
    expect((await desk.entries()).at(-1)).toMatchObject(outcome);
  },
);

test("the most refs, with the longest names and reasons, leave an entry that verify accepts", async () => {
  const named = (length) =>
    Array.from({ length: SERVER.refs }, (_, at) => {
      return { ref: `refs/heads/agent/${at}`.padEnd(length, '"'), old: null, new: desk.first };
    });
  const longest = Math.floor(SERVER.nameBytes / SERVER.refs);
  const reasons = named(longest).map(
    ({ ref }) => `ng ${ref} x${"€".repeat(198)}${"😀".repeat(700)}`,
  );
  const headers = { "content-type": "application/x-git-receive-pack-result" };
  meddle = ({ url }) =>
    url.endsWith("/git-receive-pack") ? new Response(section(reasons), { headers }) : undefined;
  expect(await desk.send(named(longest + 1), pack([]))).toContain("bytes in the names of refs");
  await desk.send(named(longest), pack([]));
  const { refs } = (await desk.entries()).at(-1);
  expect(refs.map(({ status }) => status)).toEqual(Array(SERVER.refs).fill("rejected"));
  // A Durable Object's rows end at 2 MB, a little under the verifier's lines.
  expect((await desk.exported()).trim().split("\n").at(-1).length).toBeLessThan(2_000_000);
});

test("a push that falls silent is cut off, and gives its room back", async () => {
  meddle = () => {};
  await using broker = site.limited({ activeBytes: 3 * 2 ** 20, transferSeconds: 0.2 });
  const start = writePush(pushOf(commands, good)).subarray(0, -1);
  const silent = new ReadableStream({ start: (stream) => stream.enqueue(start) });
  const told = async (body) => (await desk.post(body, {}, broker.url.origin)).text();
  expect(await told(silent)).toContain("cut short");
  expect(await told(start)).toContain("cut short");
});

test("past the room for pushes or the cap on one, git shows why, and the room comes back", async () => {
  meddle = () => {};
  await using small = site.limited({ activeBytes: 5 * 2 ** 20, inspections: 1 });
  await using capped = site.limited({ packBytes: 1_000_000 });
  const push = ({ url }, refspec) => tryGit(desk.work, ["push", desk.urlAt(url.origin), refspec]);
  await desk.commit("big", { "big.bin": randomBytes(2_000_000) });
  expect((await push(small, "HEAD:agent/big")).stderr).toMatch(/too many pushes.*\(busy\)/s);
  expect((await push(capped, "HEAD:agent/big")).stderr).toContain("1000000 bytes of pack");
  const both = await Promise.all(
    ["a", "b"].map((name) => push(small, `${tip}:refs/heads/agent/${name}`)),
  );
  expect(both.map(({ code }) => code)).toEqual([0, 0]);
  expect(await git(desk.remote.path, "branch", "--list", "agent/big")).toBe("");
});
