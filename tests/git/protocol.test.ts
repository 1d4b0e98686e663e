import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { rewriteAdvertisement } from "../../src/git/advertisement.ts";
import { SERVER_LIMITS } from "../../src/git/limits.ts";
import { PacketReader, packet, section, sideBand, streamOf } from "../../src/git/pkt-line.ts";
import { readPush, writePush } from "../../src/git/push.ts";
import { refNameFault } from "../../src/git/ref-name.ts";
import { readReport, writeRefusal, writeReport } from "../../src/git/report.ts";
import { tryGit } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";
import { chunked, limitsWith, SEED } from "./builders.ts";

const [A, B, ZERO] = ["a", "b", "0"].map((digit) => digit.repeat(40));
const MAIN = "refs/heads/main";
const FIRST = `${A} ${B} ${MAIN}\0 report-status side-band-64k`;
const bodyOf = (...parts) => streamOf(...parts.map((part) => Buffer.from(part)));
const chunkSize = fc.integer({ min: 1, max: 300 });

test("packets of any content come back whole, however the stream is cut", async () => {
  const property = fc.asyncProperty(fc.array(fc.uint8Array()), chunkSize, async (items, size) => {
    const bytes = Buffer.concat([...items.map(packet), section([])]);
    const read = await Array.fromAsync(new PacketReader(chunked(bytes, size)).section());
    expect(read).toEqual(items.map((item) => Buffer.from(item)));
  });
  await fc.assert(property, SEED);
});

const pushes = fc.constantFrom(["sha1", 40], ["sha256", 64]).chain(([format, length]) => {
  const id = fc.constantFrom("1", "a", "f").map((digit) => digit.repeat(length));
  const ref = fc.stringMatching(/^refs\/heads\/[a-zé@<>]{1,9}$/);
  const command = fc
    .record({ ref, old: fc.option(id), new: fc.option(id) })
    .filter((one) => one.old || one.new);
  return fc
    .record({
      commands: fc.uniqueArray(command, { minLength: 1, selector: (one) => one.ref }),
      shallow: fc.array(id),
      options: fc.array(fc.string()),
      atomic: fc.boolean(),
      quiet: fc.boolean(),
    })
    .map((push) => {
      const pack = Buffer.from(push.commands.some((one) => one.new) ? "PACK0000" : "");
      return { ...push, format, pack };
    });
});

test("a push reads back as it was written", async () => {
  const property = fc.asyncProperty(pushes, chunkSize, async (push, size) => {
    expect((await readPush(chunked(writePush(push), size), SERVER_LIMITS)).push).toEqual(push);
  });
  await fc.assert(property, SEED);
});

test("a push cut before its pack is refused; a damaged one is forwarded only as it was read", async () => {
  const property = fc.asyncProperty(pushes, fc.nat(), fc.nat(255), async (push, at, byte) => {
    const bytes = writePush(push);
    const cut = bytes.subarray(0, at % (bytes.length - push.pack.length));
    expect((await readPush(streamOf(cut), SERVER_LIMITS)).kind).toBe("refused");
    bytes[at % bytes.length] = byte;
    const read = await readPush(streamOf(bytes), SERVER_LIMITS);
    if (read.kind !== "push") return;
    expect((await readPush(streamOf(writePush(read.push)), SERVER_LIMITS)).push).toEqual(read.push);
  });
  await fc.assert(property, { ...SEED, numRuns: 500 });
});

test("a lone flush is the probe", async () => {
  expect(await readPush(bodyOf("00", "00"), SERVER_LIMITS)).toEqual({ kind: "probe" });
});

test.each([
  ["impossible length", ["0003"]],
  ["impossible length", ["ffff"]],
  ["impossible length", ["+00a"]],
  ["data follows an empty list", ["0000PACK"]],
  ["the pack is missing", [section([FIRST])]],
  ["only deletes", [section([`${A} ${ZERO} ${MAIN}`]), "PACK"]],
  ["nothing to delete", [section([`${ZERO} ${ZERO} ${MAIN}`])]],
  ["named twice", [section([FIRST, `${B} ${A} ${MAIN}`]), "PACK"]],
  ["two sha256 ids", [section([`${FIRST} object-format=sha256`]), "PACK"]],
  ["two sha1 ids", [section([FIRST, `shallow ${A}`]), "PACK"]],
  ["control or invisible", [section([FIRST, `${A} ${B} refs/heads/x\0push-options`]), "PACK"]],
  ["one line of UTF-8", [section([`${FIRST} push-options`]), section(["a\nb"]), "PACK"]],
  ["limit of 2 refs", [section([FIRST, `${A} ${B} ${MAIN}1`, `${A} ${B} ${MAIN}2`]), "PACK"]],
  ["limit of 1000 bytes of commands", ["0004".repeat(300)]],
  ["limit of 4 bytes of pack", [section([FIRST]), "PACK!"]],
])("a bad request is refused: %s", async (words, parts) => {
  const limits = limitsWith({ refs: 2, commandBytes: 1000, packBytes: 4 });
  expect((await readPush(bodyOf(...parts), limits)).error.message).toContain(words);
});

test("a signed push is refused, with the refs from inside its certificate", async () => {
  const opening = ["push-cert\0 report-status side-band-64k", "certificate version 0.1", ""];
  const lines = [...opening, `${A} ${B} ${MAIN}`, "push-cert-end"];
  expect(await readPush(bodyOf(section(lines), "PACK"), SERVER_LIMITS)).toMatchObject({
    client: { refs: [MAIN], sideBand: true },
    error: { code: "SIGNED_PUSH" },
  });
});

test("an endless body is drained up to its cap, and then dropped", async () => {
  let sent = 0;
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(section([FIRST])),
    pull(controller) {
      sent += 1000;
      controller.enqueue(new Uint8Array(1000));
    },
  });
  const read = await readPush(body, limitsWith({ packBytes: 10_000, drainBytes: 100_000 }));
  expect(read).toMatchObject({ client: { refs: [MAIN] }, error: { code: "PUSH_TOO_LARGE" } });
  expect(Math.round(sent / 10_000)).toBe(11);
});

test("on ASCII names, the ref check is git's", async () => {
  const odd = fc.constantFrom(..."./@{ ~^:?*[\\\x7f\t<-", ".lock", "..", "@{");
  const pieces = fc.array(fc.oneof(odd, fc.constantFrom("a", "b/c", "d")), { maxLength: 4 });
  const cwd = scratch();
  const property = fc.asyncProperty(pieces, async (parts) => {
    const { code } = await tryGit(cwd, ["check-ref-format", `heads/${parts.join("")}`]);
    expect(refNameFault(`refs/heads/${parts.join("")}`) === null).toBe(code === 0);
  });
  await fc.assert(property, { ...SEED, numRuns: 200 });
}, 60_000);

test("a ref name must be full, short, visible and composed", () => {
  const odd = ["e\u0301", "a\u200b", "a\u00a0b", "\ufffd", "x".repeat(1024)];
  for (const name of ["HEAD", "refs/main", ...odd.map((end) => `refs/heads/${end}`)]) {
    expect(refNameFault(name)).toBeString();
  }
  expect(refNameFault("refs/heads/é/修正")).toBeNull();
});

test("the advertisement offers only what is understood, and keeps every ref", async () => {
  const offer = (capabilities) =>
    section(["# service=git-receive-pack"]) +
    section([`${A} ${MAIN}\0${capabilities}`, `${B} refs/tags/v1`]).toString();
  const theirs = offer("report-status report-status-v2 push-cert=1 push-options atomic novel");
  const rewrite = async (text, pushOptions) =>
    new Response(await rewriteAdvertisement(chunked(Buffer.from(text), 7), { pushOptions })).text();
  expect(await rewrite(theirs, false)).toBe(offer("report-status atomic no-thin"));
  expect(await rewrite(theirs, true)).toBe(offer("report-status push-options atomic no-thin"));
  for (const junk of ["", "<html>", theirs.slice(0, 50), theirs.replace("\0", " ")]) {
    await expect(rewrite(junk, true)).rejects.toMatchObject({ code: "UPSTREAM_FAILED" });
  }
});

test("a report reads back with or without side-band, however long", async () => {
  const refs = Array.from({ length: 1000 }, (_, index) => `refs/heads/${"x".repeat(90)}${index}`);
  const results = refs.map((ref, index) =>
    index % 2 ? { ref, status: "ok" } : { ref, status: "rejected", reason: "not so fast" },
  );
  for (const sideBand of [true, false]) {
    const bytes = writeReport(
      { refs, sideBand, reportStatus: true },
      { results, messages: ["hi"] },
    );
    const messages = sideBand ? ["hi"] : [];
    expect(await readReport(chunked(bytes, 999), refs, [])).toEqual({ results, messages });
  }
});

test("a ref that upstream does not report on is unknown, never ok", async () => {
  const report = sideBand(1, section(["unpack ok", `ok ${MAIN}`]));
  for (const body of ["", "<html>", "0000", report.subarray(0, -8)]) {
    expect((await readReport(bodyOf(body), [MAIN], [])).results[0].status).toBe("unknown");
  }
});

test("a secret is blanked, even when it straddles two packets", async () => {
  const text = ["10%\r100%\nbad s3c", "ret\n"].map((part) => sideBand(2, Buffer.from(part)));
  const status = sideBand(1, section(["unpack s3cret", `ng ${MAIN} s3cret`]));
  expect(await readReport(bodyOf(...text, status, "0000"), [MAIN], ["s3cret"])).toEqual({
    results: [{ ref: MAIN, status: "rejected", reason: "***" }],
    messages: ["100%", "bad ***", "unpack ***"],
  });
});

test("a client that asked for no report is refused with a fatal error", () => {
  const bytes = writeRefusal({ refs: [MAIN], sideBand: true, reportStatus: false }, "no");
  expect(`${bytes}`).toBe("000c\x03refused0000");
});
