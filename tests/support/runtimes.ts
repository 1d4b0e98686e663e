/** A gateway on each runtime. Each takes settings, and gives a `url` that `await using` stops. */
import { join } from "node:path";
import { executable } from "./executable.ts";
import { scratch } from "./scratch.ts";
import { ROOT, serve } from "./serve.ts";
import { OPERATOR_TOKEN, SECRET } from "./tenant.ts";
import { startWorker } from "./workerd.ts";

const SECRETS = { GATEHOUSE_SECRET: SECRET, GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN };

/** The program itself: the package's launcher would outlive a SIGKILL, or its child would. */
function denoProgram() {
  return require(join(ROOT, "node_modules/deno/install_api.cjs")).runInstall();
}

export const onBun = (env = {}, home = scratch()) => serve({ home, env: { ...SECRETS, ...env } });

export const onExecutable = async (env = {}) =>
  serve({ program: [await executable()], env: { ...SECRETS, ...env } });

/** With the flags that docs/deploy.md gives. */
export function onDeno(env = {}) {
  const home = scratch();
  const flags = ["--unstable-no-legacy-abort", "--allow-net", "--allow-env"];
  const file = env.LIBSQL_URL
    ? []
    : ["--allow-read", `--allow-write=${home}`, "--allow-ffi", "--allow-sys"];
  return serve({
    program: [denoProgram(), "run", "--no-prompt", ...flags, ...file],
    args: [join(ROOT, "worker/deno.ts")],
    home,
    env: { ...SECRETS, DENO_DIR: scratch(), DENO_NO_UPDATE_CHECK: "1", ...env },
  });
}

export const onWorkerd = (env = {}) => startWorker({ ...SECRETS, ...env });

export async function onProbedWorkerd(env = {}, storage = scratch()) {
  const entry = "tests/support/probed-worker.ts";
  const worker = await startWorker({ ...SECRETS, ...env }, entry, storage);
  const probe = async (path: string) => (await fetch(`${worker.url}/probe/${path}`)).json();
  return { ...worker, probe };
}

export const objectOf = (tenantId: string) => `tenant:${tenantId.slice(-8)}`;
