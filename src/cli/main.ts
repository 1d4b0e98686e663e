import { Command, CommanderError } from "commander";
import { GatehouseError, messageOf } from "../wire/errors.ts";
import { printable } from "../wire/text.ts";
import { VERSION } from "../wire/version.ts";
import { COMMANDS } from "./commands.ts";
import { EXIT } from "./exit.ts";

/** The command line, with only the `wanted` commands loaded in full. */
export async function createProgram(wanted: string[]): Promise<Command> {
  const program = new Command("gatehouse")
    .description("Bound what AI agents do, and prove afterwards what happened.")
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError("(add --help for usage)")
    .exitOverride();
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    if (wanted.includes(name)) (await load()).define(command);
  }
  return program;
}

function report(error: unknown, args: string[]): void {
  const message = messageOf(error);
  const ownArgs = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (ownArgs.includes("--json")) {
    const code = error instanceof GatehouseError ? error.code : "INTERNAL_ERROR";
    console.log(JSON.stringify({ error: message, code }));
  }
  process.stderr.write(`gatehouse: ${message.split("\n").map(printable).join("\n")}\n`);
}

/** Runs one command. A command that throws could not run; any other exit code is its own to set. */
export async function main(args: string[]): Promise<void> {
  try {
    const program = await createProgram(args.slice(0, args[0] === "help" ? 2 : 1));
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? EXIT.fine : EXIT.couldNotRun;
      return;
    }
    report(error, args);
    process.exitCode ||= EXIT.couldNotRun;
  }
}
