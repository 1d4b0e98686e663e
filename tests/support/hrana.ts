/** A stand-in for a libSQL server: Hrana 2 over HTTP, in front of real embedded libSQL. */
import { join } from "node:path";
import Libsql from "libsql";
import { scratch } from "./scratch.ts";

export const HRANA_TOKEN = "a-database-token-for-tests";

const fromWire = ({ type, value }) =>
  type === "null" ? null : type === "integer" ? BigInt(value) : value;

function toWire(value) {
  if (value === null) return { type: "null" };
  if (typeof value === "bigint") return { type: "integer", value: `${value}` };
  return { type: typeof value === "number" ? "float" : "text", value };
}

function execute(connection, stored, { sql, sql_id, args = [] }) {
  const statement = connection.prepare(sql ?? stored.get(sql_id)).safeIntegers(true);
  const cols = statement.columns().map(({ name }) => ({ name, decltype: null }));
  const values = args.map(fromWire);
  if (cols.length === 0) {
    return { cols, rows: [], affected_row_count: statement.run(values).changes };
  }
  const rows = statement.raw(true).all(values);
  return { cols, rows: rows.map((row) => row.map(toWire)), affected_row_count: 0 };
}

function runBatch(connection, stored, { steps }) {
  const [step_results, step_errors] = [steps.map(() => null), steps.map(() => null)];
  const holds = ({ type, step, cond, conds }) =>
    ({
      ok: () => step_results[step] !== null,
      not: () => !holds(cond),
      and: () => conds.every(holds),
    })[type]();
  for (const [index, { condition, stmt }] of steps.entries()) {
    if (condition && !holds(condition)) continue;
    // Only a server knows this spelling.
    const statement = /^BEGIN.*READONLY/.test(stmt.sql ?? "") ? { sql: "BEGIN" } : stmt;
    try {
      step_results[index] = execute(connection, stored, statement);
    } catch (error) {
      step_errors[index] = { message: `SQLite error: ${error.message}`, code: error.code };
    }
  }
  return { step_results, step_errors };
}

/** `around` wraps each request, to add delays and faults. It gets a function that runs the request. */
export function startHrana(around = async (run: () => Response, _requests) => run()) {
  const connection = new Libsql(join(scratch(), "server.db"));
  connection.exec("PRAGMA journal_mode = WAL");

  function runPipeline(requests) {
    const stored = new Map();
    const results = requests.map(({ type, sql_id, sql, batch }) => {
      if (type === "store_sql") stored.set(sql_id, sql);
      const result = type === "batch" ? runBatch(connection, stored, batch) : undefined;
      return { type: "ok", response: { type, result } };
    });
    return Response.json({ baton: null, base_url: null, results });
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      if (request.headers.get("authorization") !== `Bearer ${HRANA_TOKEN}`) {
        return Response.json({ error: "Unauthorized" }, { status: 401 });
      }
      if (!request.url.endsWith("/v2/pipeline")) return new Response(null, { status: 404 });
      const { requests } = await request.json();
      return around(() => runPipeline(requests), requests);
    },
  });
  return { url: server.url.origin, [Symbol.asyncDispose]: () => server.stop(true) };
}
