/** The layer leans on corners of node:zlib and of streams, where runtimes differ. */
import { afterAll, expect, setDefaultTimeout, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { git, startGitUpstream, tryGit } from "../support/git-upstream.ts";
import { hasProgram } from "../support/outside.ts";
import { scratch } from "../support/scratch.ts";
import { commit, project } from "./builders.ts";

setDefaultTimeout(60_000);
const upstream = startGitUpstream();
afterAll(upstream.stop);

/** A relay that lets creations through, and refuses the rest with what it saw. */
async function bundle(url: string, start: string) {
  const entry = join(scratch(), "entry.ts");
  const source = `
    import { relay } from ${JSON.stringify(join(import.meta.dir, "relay.ts"))};
    import { WORKER_LIMITS } from ${JSON.stringify(join(import.meta.dir, "../../src/git/index.ts"))};
    async function judge({ refs: [{ ref, operation, paths }], diff }) {
      const { text } = await diff(ref);
      return operation !== "create" && [operation, paths.touched, text.match(/^\\+more/m)].join(" ");
    }
    const handle = (request) => relay(request, ${JSON.stringify(url)}, judge, WORKER_LIMITS);
    ${start}`;
  await Bun.write(entry, source);
  const built = await Bun.build({ entrypoints: [entry], target: "browser", external: ["node:*"] });
  return built.outputs[0].text();
}

async function pushesThrough(address: string, { work, remote }) {
  const text = Array.from({ length: 500 }, (_, line) => `line ${line}\n`).join("");
  await commit(work, "first", { "a.txt": text, empty: "", "big.bin": randomBytes(2_000_000) });
  const tip = await commit(work, "second", { "a.txt": `${text}end\n` });
  await git(work, "push", address, "main");
  await commit(work, "third", { "a.txt": `${text}more\n` });
  const { stderr } = await tryGit(work, ["push", address, "main"]);
  expect(stderr).toContain("! [remote rejected] main -> main (update a.txt +more)");
  expect(await git(remote.path, "rev-parse", "main")).toBe(tip);
}

test("pushes are inspected, forwarded and refused on workerd", async () => {
  const made = await project(upstream, { format: "sha256" });
  const contents = await bundle(made.remote.url, "export default { fetch: handle };");
  const worker = new Miniflare({
    modules: [{ type: "ESModule", path: "worker.js", contents }],
    compatibilityDate: "2026-04-01",
    compatibilityFlags: ["nodejs_compat"],
    host: "127.0.0.1",
    cf: false,
  });
  try {
    await pushesThrough((await worker.ready).href, made);
  } finally {
    await worker.dispose();
  }
});

test.skipIf(!hasProgram("deno"))("and on Deno", async () => {
  const made = await project(upstream);
  const script = join(scratch(), "relay.js");
  const listen = `{ hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(port) }`;
  await Bun.write(script, await bundle(made.remote.url, `Deno.serve(${listen}, handle);`));
  const env = { ...process.env, NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1" };
  // The package's `deno` is a wrapper, and ending it would leave the server running.
  const found = Bun.spawnSync(["deno", "eval", "console.log(Deno.execPath())"], { env });
  const program = found.stdout.toString().trim();
  await using deno = Bun.spawn([program, "run", "--allow-net=127.0.0.1", script], { env });
  const { value } = await deno.stdout.getReader().read();
  await pushesThrough(`http://127.0.0.1:${Number(Buffer.from(value).toString())}/`, made);
});
