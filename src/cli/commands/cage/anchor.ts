/** Anchors a cage's report in a gateway's ledger. Whatever happens here, the run's verdict stands. */
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../../base/errors.ts";
import { bestEffort } from "../../../cage/best-effort.ts";
import type { Report } from "../../../cage/report.ts";
import { createClient, type Sent } from "../../../client/index.ts";
import { sha256Hex } from "../../../proof/bytes.ts";
import { urlOf } from "../../kit/url.ts";
import { tell } from "./output.ts";

/** The digest is of the bytes of report.json, so that sha256sum can check it. */
export function anchorOf(report: Report): Sent<"anchor"> {
  return { subject: "cage.report", digest: sha256Hex(`${JSON.stringify(report)}\n`) };
}

export async function anchorReport(report: Report): Promise<void> {
  const directory = dirname(report.watch.session_log);
  try {
    const apiKey = process.env.GATEHOUSE_API_KEY || process.env.GATEHOUSE_AGENT_KEY;
    if (!apiKey) throw new Error("Set GATEHOUSE_API_KEY, or unset GATEHOUSE_URL.");
    const client = createClient({ url: urlOf({}), apiKey, timeoutMs: 5000 });
    const answer = await client.anchor(anchorOf(report));
    const text = `${JSON.stringify(answer)}\n`;
    bestEffort(() => writeFileSync(join(directory, "anchor.json"), text, { mode: 0o600 }));
    tell([`cage: anchored ${join(directory, "report.json")} as entry ${answer.seq} of the ledger`]);
  } catch (error) {
    tell([`cage: the report was not anchored in the ledger. ${messageOf(error)}`]);
  }
}
