import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { type Connection, connect, remote } from "./connect.ts";
import { show } from "./output.ts";
import { save } from "./save.ts";

export function define(command: Command): void {
  remote(command, "gatehouse export --output ledger.jsonl")
    .option("-o, --output <file>", "where to save it (default: standard output)")
    .action(async (options: Connection & { output?: string }) => {
      const [ledger, file] = [await connect(options).exportLedger(), options.output];
      if (!file) return pipeline(ledger, process.stdout, { end: false });
      await save(file, ledger);
      show(options, { file }, [`Saved. Check it with: gatehouse verify ${file} --keys jwks.json`]);
    });
}
