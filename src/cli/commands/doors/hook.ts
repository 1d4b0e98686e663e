import { Argument, type Command, Option } from "commander";
import { HOSTS } from "../../../doors/hooks/hosts.ts";
import { DEFAULT_WAIT } from "../../../doors/hooks/timing.ts";
import { repeated } from "../../kit/flags.ts";
import { example } from "../../kit/help.ts";
import { waitSeconds } from "./hook-flags.ts";
import { runHook } from "./hook-run.ts";

function withHookFlags(command: Command): Command {
  return command
    .option(
      "--url <url>",
      "the gateway (default: GATEHOUSE_URL; with none, only the cage's rules apply)",
    )
    .option("--agent <id>", "who acts (default: the agent of an agent key)")
    .option(
      "--wait <seconds>",
      `how long a call waits for approval (default: ${DEFAULT_WAIT})`,
      waitSeconds,
    )
    .addOption(new Option("--offline", "ask no gateway, even if one is set").conflicts("url"));
}

export function define(command: Command): void {
  const hosts = (name: string): Argument =>
    new Argument(name, "the coding agent").choices(Object.keys(HOSTS));
  const editor = (name: string, summary: string): Command =>
    example(command.command(name), `gatehouse hook ${name} claude-code codex`)
      .description(summary)
      .addArgument(hosts("<host...>"))
      .option("--user", "for every directory, and not only this repository")
      .addOption(
        new Option("--project", "in the project's settings, to share it").conflicts("user"),
      );
  const settings = (): Promise<typeof import("./hook-install.ts")> => import("./hook-install.ts");

  withHookFlags(editor("install", "add the hook to an agent's settings, and keep the rest")).action(
    async (names, options) => (await settings()).install(names, options),
  );
  editor("uninstall", "take the hook out again").action(async (names, options) =>
    (await settings()).uninstall(names, options),
  );
  example(command, "gatehouse hook install claude-code", "gatehouse hook < event.json");
  withHookFlags(command)
    .option("--in <repository>", "check only the calls made there (repeatable)", repeated)
    // A cage passes its own flag of this name on, with each path made absolute.
    .addOption(new Option("--allow-override <path>").argParser(repeated).hideHelp())
    // Its value is not read. It makes the command lines of two installs differ, so each can be told apart.
    .addOption(new Option("--source <name>").hideHelp())
    .enablePositionalOptions()
    .addArgument(hosts("[host]"))
    .action(runHook);
}
