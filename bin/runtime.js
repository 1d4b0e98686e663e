/** Finds the pinned Bun from plain Node, installing a checkout's packages first if need be. */
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";

export const root = dirname(dirname(fileURLToPath(import.meta.url)));
const require = createRequire(import.meta.url);

function fail(message) {
  console.error(`gatehouse: ${message}`);
  process.exit(2);
}

/** Only a checkout has the lockfile; an installed package got its dependencies from npm. */
export function installIfStale() {
  const lockfile = join(root, "bun.lock");
  if (!existsSync(lockfile)) return;
  const wanted = readFileSync(lockfile, "utf8");
  const stamp = join(root, "node_modules", ".installed.lock");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;

  console.error("gatehouse: installing packages");
  const bun = `bun@${require("../package.json").optionalDependencies.bun}`;
  const { status } = spawnSync("npx", ["--yes", bun, "install", "--frozen-lockfile", "--silent"], {
    cwd: root,
    stdio: ["ignore", 2, 2],
  });
  if (status !== 0) fail(`could not install packages. Run "npx ${bun} install" to see why.`);
  writeFileSync(stamp, wanted);
}

function findBun() {
  try {
    const moved = require.resolve("bun/bin/bun.exe");
    if (statSync(moved).size > 1_000_000) return moved;
    // Install scripts were not allowed, so that is a stub, and Bun is still in its own package.
    const arch = process.arch.replace("arm64", "aarch64");
    const isMusl =
      process.platform === "linux" && !process.report.getReport().header.glibcVersionRuntime;
    const name = `@oven/bun-${process.platform}-${arch}${isMusl ? "-musl" : ""}`;
    return createRequire(moved).resolve(`${name}/bin/bun`);
  } catch {
    return fail("the bun package is missing. Install again with optional dependencies allowed.");
  }
}

/** Runs Bun in place of this process: the same streams, signals and exit code. */
export function runBun(args, env = process.env) {
  installIfStale();
  const child = spawn(findBun(), args, { stdio: "inherit", env });
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  // A terminal sends Ctrl-C to both processes by itself.
  process.on("SIGINT", () => isatty(0) || child.kill("SIGINT"));
  child.on("error", (error) => fail(`could not start Bun: ${error.message}`));
  child.on("exit", (code, signal) => {
    process.exit(code ?? 128 + constants.signals[signal]);
  });
}
