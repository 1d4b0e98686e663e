/** The bytes of disk that a gated call takes: its decision, redemption and outcome, and its stored answer. */
import { Database } from "bun:sqlite";
import { join } from "node:path";
import { openSqliteFile } from "../../bin/sqlite-file.ts";
import { eraseWhatIsOld } from "../../src/gateway/chores/retention.ts";
import { withPermit } from "../../src/permit/permit.ts";
import { Store } from "../../src/store/store.ts";
import { executable } from "../support/executable.ts";
import { scratch } from "../support/scratch.ts";
import { serve } from "../support/serve.ts";
import { newTenant, SECRET, times } from "../support/tenant.ts";

const [CALLERS, CALLS_EACH] = [10, 500];
const DAY = 86_400_000;
const ACTION = { agent_id: "a", action_type: "mcp:files:read", scope_required: "mcp:files:read" };

function measure(path: string) {
  using database = new Database(path, { readwrite: true });
  const one = (sql: string) => database.query(sql).values()[0][0];
  const kinds = database.query("SELECT kind, sum(length(jws)) FROM ledger GROUP BY kind").values();
  const pages = one("PRAGMA page_count") - one("PRAGMA freelist_count");
  return {
    "in all": pages * one("PRAGMA page_size"),
    ...Object.fromEntries(
      kinds.map(([kind, bytes]) => [`of that, packed receipts: ${kind}`, bytes]),
    ),
  };
}

export async function run() {
  const path = join(scratch(), "gatehouse.db");
  await using gateway = await serve({
    program: [await executable()],
    env: { DB_PATH: path, GATEHOUSE_SECRET: SECRET },
  });
  const tenant = await newTenant(gateway);
  await tenant.grant("root", "a", { scope: "mcp" });
  await tenant.admin.setPolicy({ rules: [{ id: "all", effect: "allow", scope: "mcp" }] });
  const agent = await tenant.withRole("agent");

  const before = measure(path);
  await times(CALLERS, async () => {
    for (let call = 0; call < CALLS_EACH; call++) {
      await withPermit(agent, { ...ACTION, action_args: { call } }, () => "text");
    }
  });
  await gateway.stop();

  const print = (title: string) => {
    console.log(title);
    for (const [name, bytes] of Object.entries(measure(path))) {
      const each = Math.round((bytes - (before[name] ?? 0)) / (CALLERS * CALLS_EACH));
      if (each > 0) console.log(`${String(each).padStart(6)}  ${name}`);
    }
  };
  print("Bytes for each call, at first");
  for (const days of [1, 2, 3]) {
    const [database, clock] = [openSqliteFile(path), () => Date.now() + days * DAY];
    await eraseWhatIsOld(await Store.open({ database, secret: SECRET, clock }));
    database.close();
  }
  print("Three days later");
}
