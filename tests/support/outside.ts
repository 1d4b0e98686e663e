/** What tests need from outside the project, and what they do without it. */
import { existsSync } from "node:fs";
import { join } from "node:path";

/** Whether a program is on the PATH. Without it, tests skip and say so; CI allows no such skip. */
export function hasProgram(name: string) {
  if (Bun.which(name)) return true;
  if (process.env.CI) throw new Error(`CI must install ${name}`);
  console.warn(`Skipping the tests that need ${name}: it is not installed.`);
  return false;
}

/** A folder of public test data kept beside the checkout, or null where it is absent. */
export function sharedFolder(name: string) {
  const path = join(import.meta.dir, "../../../shared", name);
  if (existsSync(path)) return path;
  console.warn(`Skipping the tests that read ../shared/${name}: it is absent.`);
  return null;
}

/** Whether npm can reach its registry. Without it, tests skip and say so; CI allows no such skip. */
export async function hasRegistry() {
  if (process.env.CI) return true;
  const flags = ["--prefer-online", "--fetch-retries=0", "--fetch-timeout=10000"];
  if ((await Bun.$`npm view picomatch name ${flags}`.quiet().nothrow()).exitCode === 0) return true;
  console.warn("Skipping the tests that install packages: the registry is out of reach.");
  return false;
}
