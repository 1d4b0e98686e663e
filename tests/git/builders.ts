import { createHash } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { rewriteAdvertisement } from "../../src/git/advertisement.ts";
import { inspectPush } from "../../src/git/inspect.ts";
import { SERVER_LIMITS } from "../../src/git/limits.ts";
import { makeObject } from "../../src/git/objects.ts";
import { streamOf } from "../../src/git/pkt-line.ts";
import { readPush } from "../../src/git/push.ts";
import { git, tryGit } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";

export const SEED = { seed: 20261225 };
export const limitsWith = (changes) => ({ ...SERVER_LIMITS, ...changes });

/** Writes the files, deletes those given as null, and commits. */
export async function commit(work: string, subject: string, files = {}) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(work, name)), { recursive: true });
    if (content === null) rmSync(join(work, name));
    else writeFileSync(join(work, name), content);
  }
  await git(work, "add", "-A");
  await git(work, "commit", "--allow-empty", "-m", subject);
  return git(work, "rev-parse", "HEAD");
}

export function uploadPackAt(url: string) {
  const headers = {
    "content-type": "application/x-git-upload-pack-request",
    "git-protocol": "version=2",
  };
  return async (body) =>
    (await fetch(`${url}/git-upload-pack`, { method: "POST", headers, body })).body;
}

/** An empty upstream and a work tree, whose `push` also gives the inspection of what git sent. */
export async function project(upstream, { limits = SERVER_LIMITS, ...options } = {}) {
  const remote = await upstream.create(undefined, options);
  const work = scratch();
  await git(work, "init", "-b", "main", `--object-format=${options.format ?? "sha1"}`);
  async function push(args: string[], { cwd = work } = {}) {
    const seen = {};
    async function tap(request) {
      const { method, headers } = request;
      const { pathname, search } = new URL(request.url);
      const body = method === "POST" ? await request.bytes() : undefined;
      const { push } = body ? await readPush(streamOf(body), limits) : {};
      if (push) {
        const before = upstream.requests.length;
        const inspection = await inspectPush(push, uploadPackAt(remote.url), limits);
        Object.assign(seen, inspection, { push, trips: upstream.requests.length - before });
      }
      const answer = await fetch(remote.url + pathname + search, { method, headers, body });
      if (body) return answer;
      return new Response(await rewriteAdvertisement(answer.body, { pushOptions: true }), answer);
    }
    await using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: tap });
    return Object.assign(seen, await tryGit(cwd, ["push", server.url.href, ...args]));
  }
  const direct = (...args: string[]) => git(work, "push", remote.path, ...args);
  return { remote, work, push, direct };
}

export async function packOf(work: string, revisions: string[], flags: string[] = []) {
  const input = `${revisions.join("\n")}\n`;
  const packed = await tryGit(work, ["pack-objects", "--revs", "--stdout", ...flags], input);
  if (packed.code !== 0) throw new Error(packed.stderr);
  return packed.bytes;
}

export function pushOf(commands, pack, format = "sha1") {
  return { format, commands, pack, shallow: [], options: [], atomic: false, quiet: false };
}

export function chunked(bytes: Uint8Array, size: number) {
  const count = Math.ceil(bytes.length / size);
  return streamOf(
    ...Array.from({ length: count }, (_, index) =>
      bytes.subarray(index * size, (index + 1) * size),
    ),
  );
}

export const object = (type, data) => makeObject(type, Buffer.from(data), "sha1");

export function tree(...entries) {
  const parts = entries.map(([mode, name, id]) => [`${mode} ${name}\0`, Buffer.from(id, "hex")]);
  return object("tree", Buffer.concat(parts.flat().map((part) => Buffer.from(part))));
}

export const PEOPLE = "author A <a@example.com> 1 +0000\ncommitter C <c@example.com> 2 +0000\n";
export const rootCommit = (treeId) => object("commit", `tree ${treeId}\n${PEOPLE}\nsubject\n`);

export function varint(value: number) {
  const bytes = [];
  let left = value;
  for (; left >= 128; left = Math.floor(left / 128)) bytes.push(128 + (left % 128));
  return [...bytes, left];
}

const KINDS = { commit: 1, tree: 2, blob: 3, tag: 4, offset: 6, id: 7 };

/** One entry of a pack, which may lie about its `size`. */
export function entry({ type, data, base = [], size = data.length }) {
  const first = ((KINDS[type] ?? type) << 4) | (size % 16);
  const head = size < 16 ? [first] : [first | 128, ...varint(Math.floor(size / 16))];
  return Buffer.concat([Buffer.from(head), Buffer.from(base), deflateSync(Buffer.from(data))]);
}

export function seal(content: Buffer) {
  return Buffer.concat([content, createHash("sha1").update(content).digest()]);
}

export function pack(entries: Buffer[], count = entries.length) {
  const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0");
  header.writeUInt32BE(count, 8);
  return seal(Buffer.concat([header, ...entries]));
}
