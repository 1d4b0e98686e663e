import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "../../scripts/compile.ts";
import { scratch } from "./scratch.ts";

let built: Promise<string> | undefined;

/**
 * The path of the compiled executable, built once a test run, alone in its directory.
 * `TEST_EXECUTABLE` names one to test instead, such as a release.
 */
export function executable() {
  built ??= (async () => {
    const path = join(scratch(), "gatehouse");
    if (process.env.TEST_EXECUTABLE) copyFileSync(process.env.TEST_EXECUTABLE, path);
    else await compile(path);
    return path;
  })();
  return built;
}
