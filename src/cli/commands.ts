import type { Command } from "commander";

interface CommandModule {
  /** Adds the command's arguments, flags, subcommands and action. */
  define(command: Command): void;
}

/** Every command, in the order of the help text. Its code loads only when it runs. */
export const COMMANDS: Record<string, [summary: string, load: () => Promise<CommandModule>]> = {};
