/** `npm run dev:worker`: the Worker in local workerd. Wrangler needs Node; under Bun it hangs. */
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installIfStale, root } from "../bin/runtime.js";

installIfStale();

const secrets = join(root, ".dev.vars");
if (!existsSync(secrets)) {
  const lines = ["GATEHOUSE_SECRET", "GATEHOUSE_OPERATOR_TOKEN"].map(
    (name) => `${name}=${randomBytes(32).toString("hex")}\n`,
  );
  writeFileSync(secrets, lines.join(""), { mode: 0o600 });
  console.log("Wrote a master secret and an operator token for local use to .dev.vars");
}

const port = process.env.PORT || "3200";
console.log(`Once it is ready, create a tenant with:

  env $(grep ^GATEHOUSE_OPERATOR_TOKEN .dev.vars) node bin/launcher.js init --url http://127.0.0.1:${port}
`);

const wrangler = join(root, "node_modules/wrangler/bin/wrangler.js");
const flags = ["--ip", "127.0.0.1", "--port", port, ...process.argv.slice(2)];
// Without these, wrangler calls Cloudflare for sample request data, and npm for its own version.
const offline = { CLOUDFLARE_CF_FETCH_ENABLED: "false", WRANGLER_HIDE_BANNER: "true" };
const child = spawn(process.execPath, [wrangler, "dev", ...flags], {
  cwd: root,
  stdio: "inherit",
  env: { ...offline, ...process.env },
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code) => process.exit(code ?? 0));
