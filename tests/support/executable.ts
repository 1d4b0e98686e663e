import { join } from "node:path";
import { compile } from "../../scripts/compile.ts";
import { scratch } from "./scratch.ts";

let built: Promise<string> | undefined;

/** The path of the compiled executable, built once a test run, alone in its directory. */
export function executable() {
  built ??= (async () => {
    const path = join(scratch(), "gatehouse");
    await compile(path);
    return path;
  })();
  return built;
}
