/** Workers in real workerd, bundled by wrangler as for a deployment. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import config from "../../wrangler.toml";
import { scratch } from "./scratch.ts";
import { ROOT } from "./serve.ts";

const bundles = new Map<string, Promise<string>>();

async function build(entry: string) {
  const out = scratch();
  const env = {
    ...process.env,
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_HIDE_BANNER: "true",
    XDG_CONFIG_HOME: out,
  };
  await Bun.$`node node_modules/wrangler/bin/wrangler.js deploy ${entry} --dry-run --outdir ${out}`
    .cwd(ROOT)
    .env(env)
    .quiet();
  const name = readdirSync(out).find((file) => file.endsWith(".js"));
  return readFileSync(join(out, name), "utf8");
}

export function bundleWorker(entry: string = config.main) {
  if (!bundles.has(entry)) bundles.set(entry, build(entry));
  return bundles.get(entry);
}

/** With the same `storage`, a later Worker is a new deployment of an earlier one. */
export async function startWorker(
  bindings: Record<string, string>,
  entry: string = config.main,
  storage = scratch(),
) {
  const objects = config.durable_objects.bindings.map(({ name, class_name }) => [
    name,
    { className: class_name, useSQLite: true },
  ]);
  const output = { text: "" };
  const miniflare = new Miniflare({
    modules: [{ type: "ESModule", path: "index.js", contents: await bundleWorker(entry) }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    durableObjects: Object.fromEntries(objects),
    durableObjectsPersist: storage,
    bindings: { GATEHOUSE_LOG: "errors", ...bindings },
    host: "127.0.0.1",
    port: 0,
    cf: false,
    handleRuntimeStdio(...streams) {
      for (const stream of streams)
        stream.on("data", (chunk) => {
          output.text += chunk;
        });
    },
  });
  const url = (await miniflare.ready).origin;
  return { url, miniflare, output, [Symbol.asyncDispose]: () => miniflare.dispose() };
}
