import { Argument, type Command } from "commander";
import { MODES, type Mode } from "../wire/fields.ts";
import { type Connection, connect, remote } from "./connect.ts";
import { show, table } from "./output.ts";

export function define(command: Command): void {
  remote(command, "gatehouse mode enforce")
    .addArgument(new Argument("[mode]", "the mode to set").choices(MODES))
    .option("--workflow <id>", "one workflow's mode, not the tenant's default")
    .action(async (mode: Mode | undefined, options: Connection & { workflow?: string }) => {
      const [client, workflow_id] = [connect(options), options.workflow];
      const whose = workflow_id ? `The mode of workflow ${workflow_id}` : "The default mode";
      if (mode) {
        return show(options, await client.setMode({ mode, workflow_id }), [
          `${whose} is now ${mode}.`,
        ]);
      }
      const modes = await client.getModes({ workflow_id });
      const overrides = modes.configured
        .filter(({ workflowId }) => workflowId && !workflow_id)
        .map((override) => [`  ${override.workflowId}`, override.mode]);
      show(options, modes, [`${whose} is ${modes.active_mode}.`, ...table(overrides)]);
    });
}
