import type { Command } from "commander";
import { remote } from "./connect.ts";
import { download } from "./download.ts";

export function define(command: Command): void {
  remote(command, "gatehouse export --output ledger.jsonl");
  download(command, (client) => client.exportLedger());
}
