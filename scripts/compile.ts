/** Compiles the self-contained executable. */
import { join } from "node:path";

export const ENTRY = join(import.meta.dir, "../bin/executable.ts");
export const THREAD = join(import.meta.dir, "../bin/sqlite-thread.ts");

/** The current directory may be an agent's: nothing in it configures the executable. */
const UNTRUSTING = {
  autoloadDotenv: false,
  autoloadBunfig: false,
  disallowCodeGenerationFromStrings: "strict",
};

/** Parts of the runtime that the compiler cannot prove unused. The first two load foreign code. */
const REMOVED = [
  "native-addons",
  "webassembly",
  "archive",
  "bundler",
  "cron",
  "html-rewriter",
  "image",
  "markdown",
  "redis",
  "s3",
  "sql",
  "temporal",
  "udp",
  "webview",
];

/**
 * Without a target, compiles to machine code for this machine, which halves the size. That cannot
 * be done across platforms, so a named target gets bytecode and the whole runtime.
 */
export async function compile(outfile: string, target?: string): Promise<void> {
  const native = { aot: true, functionSource: false, trim: { locales: ["en"], remove: REMOVED } };
  const build = target
    ? { bytecode: true, splitting: true, compile: { outfile, ...UNTRUSTING, target } }
    : { compile: { outfile, ...UNTRUSTING, ...native } };
  const common = { entrypoints: [ENTRY, THREAD], target: "bun", format: "esm", minify: true };
  // The published types lag behind these options.
  await Bun.build({ ...common, ...build } as Bun.BuildConfig);
}
