/** `approve` and `deny`: show the request, confirm, and record the review. */
import type { Command } from "commander";
import { plural } from "../../../base/text.ts";
import { type Connection, connect, remote } from "../../kit/connect.ts";
import { EXIT } from "../../kit/exit.ts";
import { paint, print, show } from "../../kit/output.ts";
import { describeApproval } from "./approvals.ts";

interface Options extends Connection {
  reason?: string;
  yes?: boolean;
}

export function define(command: Command): void {
  const verdict = command.name() as "approve" | "deny";
  remote(command, `gatehouse ${verdict} 7f3a9c21 --reason "checked against the order"`)
    .argument("<id>", "the request; its first 8 characters are enough")
    .option("--reason <text>", "why; the agent can read it")
    .option("-y, --yes", "do not ask for confirmation in a terminal")
    .action(async (prefix: string, options: Options) => {
      const client = connect(options);
      const approval = await client.getApproval({ id: prefix });
      if (!options.json) print([...describeApproval(approval), ""]);
      const mayAsk = process.stdin.isTTY && process.stdout.isTTY && !options.yes && !options.json;
      const question = verdict === "approve" ? "Approve this?" : "Deny this?";
      if (mayAsk && approval.status === "pending" && !confirm(question)) {
        process.exitCode = EXIT.refused;
        return print(["Nothing was recorded."]);
      }
      const reviewed = await client[verdict]({ id: approval.id, reason: options.reason });
      const lacking = plural(reviewed.required - reviewed.reviews.length, "more approval");
      const outcome = {
        pending: paint("yellow", `Recorded. It needs ${lacking}.`),
        approved: approval.obstacle
          ? paint(
              "yellow",
              `Approved, but as things stand no permit will follow. ${approval.obstacle}.`,
            )
          : paint("green", "Approved. The agent's next try gets one permit."),
        denied: paint("red", "Denied."),
      }[reviewed.status as "pending" | "approved" | "denied"];
      show(options, reviewed, [outcome]);
    });
}
