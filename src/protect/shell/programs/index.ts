/** Finds what a program does, by its name. */
import type { Program } from "../invocation.ts";
import { opaque } from "../model.ts";
import { parseOptions } from "../options.ts";
import { ARCHIVERS } from "./archives.ts";
import { BUILTINS } from "./builtins.ts";
import { FILE_PROGRAMS } from "./files.ts";
import { FILTERS } from "./filters.ts";
import { FINDERS } from "./find.ts";
import { GIT } from "./git.ts";
import { INTERPRETERS } from "./interpreters.ts";
import { SEARCHES } from "./search.ts";
import { TOOLS } from "./tools.ts";
import { TRANSFERS } from "./transfers.ts";
import { PLAIN_PROGRAMS } from "./usages.ts";
import { WRAPPERS } from "./wrappers.ts";

const TABLES = [
  ARCHIVERS,
  BUILTINS,
  FILE_PROGRAMS,
  FILTERS,
  FINDERS,
  GIT,
  INTERPRETERS,
  PLAIN_PROGRAMS,
  SEARCHES,
  TOOLS,
  TRANSFERS,
  WRAPPERS,
];

const OUTPUTS =
  "-o --out --output --outfile --out-file --output-file --outdir --out-dir --output-dir";

/**
 * A program in no table is taken to print its input, and any secret file that is an operand. A file
 * that follows an option is taken to be used and not printed, as in `--env-file .env`. A few
 * options mean the same nearly everywhere, and say what it writes.
 */
const unknownProgram: Program = (run) => {
  const { operands: words, values, has } = parseOptions(run.args, OUTPUTS);
  run.write(values(OUTPUTS).filter((value) => /[./]/.test(value)));
  if (has("--write --fix --in-place --inplace"))
    run.write(words.filter((word) => run.exists(word)));
  const isOption = (arg = ""): boolean => /^-[^=]*[^=-]$/.test(arg);
  const operands = run.args.filter((arg, at) => arg[0] !== "-" && !isOption(run.args[at - 1]));
  const files = operands.filter((operand) => run.machine.kind(run.path(operand)) === "file");
  return opaque(run.read([...files, "-"]));
};

/** A process looks up only a few names, so the tables are searched and no index is built. */
export function programNamed(name: string): Program {
  // Such as `python3.12`, and `prettier@3` under npx.
  const plain = name.toLowerCase().replace(/(?<=^python|^pip)[\d.]+$|(?<=.)@.*/s, "");
  if (!/^\S+$/.test(plain)) return unknownProgram;
  for (const table of TABLES) {
    for (const names in table) {
      if (names.includes(plain) && names.split(/\s+/).includes(plain))
        return table[names] as Program;
    }
  }
  return unknownProgram;
}
