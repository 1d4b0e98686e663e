/** Compiles the self-contained executable. */
import { join } from "node:path";

const root = join(import.meta.dir, "..");

export async function compile(outfile: string): Promise<void> {
  const flags = [
    "--compile",
    "--minify",
    "--bytecode",
    "--splitting",
    "--format=esm",
    // The current directory may be an agent's: nothing in it configures the executable.
    "--no-compile-autoload-dotenv",
    "--no-compile-autoload-bunfig",
  ];
  await Bun.$`${process.execPath} build ${flags} bin/executable.ts --outfile ${outfile}`
    .cwd(root)
    .quiet();
}
