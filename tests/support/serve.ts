/** The command line as a child process: from the package, or a compiled executable. */
import { join } from "node:path";
import { scratch } from "./scratch.ts";
import { OPERATOR_TOKEN } from "./tenant.ts";

export const ROOT = join(import.meta.dir, "../..");
export const PACKAGE = [process.execPath, join(ROOT, "bin/package.ts")];

export async function gatehouse(
  args: string[],
  { program = PACKAGE, env = {}, cwd = scratch(), stdin = "" } = {},
) {
  const child = Bun.spawn([...program, ...args], {
    cwd,
    env: { ...process.env, ...env },
    stdin: new Blob([stdin]),
    stderr: "pipe",
  });
  const [stdout, stderr, code] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  return { stdout, stderr, code };
}

export async function until(isDone: () => unknown, what = "the condition") {
  for (const deadline = Date.now() + 30_000; !(await isDone()); await Bun.sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

/** A process whose output gathers as it runs. `await using` stops it. */
export function launch(command: string[], env = {}, cwd = scratch()) {
  const child = Bun.spawn(command, { cwd, env: { ...process.env, ...env }, stderr: "pipe" });
  const output = { stdout: "", stderr: "" };
  const gathered = Object.keys(output).map(async (name) => {
    for await (const text of child[name].pipeThrough(new TextDecoderStream())) output[name] += text;
  });
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await Promise.all(gathered);
    return child.exited;
  };
  return { child, output, stop, [Symbol.asyncDispose]: () => stop().then(() => {}) };
}

/** `gatehouse serve` on a free port. */
export async function serve({
  program = PACKAGE,
  args = ["serve"],
  home = scratch(),
  env = {},
} = {}) {
  const settings = { GATEHOUSE_HOME: home, PORT: "0", GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN };
  const server = launch([...program, ...args], { ...settings, ...env });
  const address = () => /listening on (\S+),/.exec(server.output.stdout)?.[1];
  await until(() => address() || server.child.exitCode !== null, "the gateway");
  if (!address()) throw new Error(`The gateway did not start: ${server.output.stderr}`);
  return { ...server, url: address(), home };
}
