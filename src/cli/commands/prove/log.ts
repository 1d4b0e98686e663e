import type { Command } from "commander";
import { GatehouseError } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import { type Client, GatewayError, type Output } from "../../../client/index.ts";
import type { Entry } from "../../../proof/entry.ts";
import { claimsOf } from "../../../proof/jws.ts";
import type { ExportLine } from "../../../wire/ledger.ts";
import { LIMITS } from "../../../wire/limits.ts";
import { type Connection, connect, remote } from "../../kit/connect.ts";
import { describeEntry, labelOf } from "../../kit/describe-entry.ts";
import { EXIT } from "../../kit/exit.ts";
import { whole } from "../../kit/flags.ts";
import { paint, show, stopWriting } from "../../kit/output.ts";

interface Options extends Connection {
  limit: number;
  from?: number;
  follow?: boolean;
}

const POLL_MS = 500;

const COLOURS = new Map<string, "red" | "yellow">([
  ["deny", "red"],
  ["ledger.restored", "red"],
  ["let through", "yellow"],
  ["pending", "yellow"],
]);

type Page = Output<"entries">;

function showEntry({ seq, receipt }: ExportLine, { actors }: Page, options: Options): void {
  const entry = claimsOf<Entry>(receipt);
  const actor_name = actors[entry.actor] ?? entry.actor;
  const isOwn = actor_name === `agent:${entry.agent_id}`;
  const label = labelOf(entry);
  const line = `${`${seq}`.padStart(6)}  ${entry.time.slice(0, 19)}Z  ${label.padEnd(18)}  ${isOwn ? "" : `by ${actor_name}: `}${describeEntry(entry)}`;
  const colour = COLOURS.get(label);
  show(options, { ...entry, actor_name, receipt }, [colour ? paint(colour, line) : line]);
}

/** Outlasts a restart of the gateway, and says so once. */
async function pageWithRetries(client: Client, from: number): Promise<Page> {
  for (let hasWarned = false; ; hasWarned = true) {
    try {
      return await client.entries({ from, limit: LIMITS.pageSize });
    } catch (error) {
      if (!(error instanceof GatewayError) || (error.status > 0 && error.status < 500)) throw error;
      if (!hasWarned)
        process.stderr.write("gatehouse: the gateway is not answering; still trying\n");
      await Bun.sleep(POLL_MS);
    }
  }
}

/** Each page starts with the last entry that was seen, which shows whether the ledger still has it. */
async function follow(client: Client, first: number, options: Options): Promise<never> {
  let page = await client.entries({ from: Math.max(0, first - 1), limit: 1 });
  if (page.entries.length === 0) page = await client.entries({ limit: 1 });
  let last = page.entries[0] as ExportLine;
  if (last.seq >= first) showEntry(last, page, options);
  for (;;) {
    page = await pageWithRetries(client, last.seq);
    const { entries, size } = page;
    const [again, ...added] = entries;
    if (again?.receipt !== last.receipt) {
      process.exitCode = EXIT.refused;
      throw new GatehouseError(
        "HISTORY_REWRITTEN",
        `The ledger no longer holds entry ${last.seq} as it was a moment ago, and now has ${plural(size, "entry", "entries")}. Its database was restored from an older copy, or rewritten, so what was revoked since may be back. Tell the gateway's operator.`,
      );
    }
    for (const line of added) if (line.seq >= first) showEntry(line, page, options);
    last = added.at(-1) ?? last;
    if (last.seq + 1 >= size) await Bun.sleep(POLL_MS);
  }
}

export function define(command: Command): void {
  remote(command, "gatehouse log --follow")
    .option("-n, --limit <count>", "how many entries", whole, 20)
    .option("--from <seq>", "start at this entry, not at the newest", whole)
    .option("-f, --follow", "go on showing new entries, and exit 3 if the ledger loses one")
    .action(async (options: Options) => {
      process.stdout.on("error", stopWriting);
      const client = connect(options);
      const { size } = await client.entries({ limit: 1 });
      let next = options.from ?? Math.max(0, size - options.limit);
      if (options.follow) return follow(client, next, options);
      const end = Math.min(size, next + options.limit);
      while (next < end) {
        const page = await client.entries({ from: next, limit: end - next });
        const { entries } = page;
        for (const line of entries) showEntry(line, page, options);
        next = entries.length > 0 ? next + entries.length : end;
      }
    });
}
