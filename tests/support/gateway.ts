/** A gateway in this process, on a real libSQL file, with a clock that tests move. */
import { join } from "node:path";
import { openLibsqlFile } from "../../bin/libsql-file.ts";
import { createClient } from "../../src/client/index.ts";
import { openGateway } from "../../src/gateway/gateway.ts";
import { createApp } from "../../src/server/app.ts";
import { readOptions } from "../../src/server/options.ts";
import { scratch } from "./scratch.ts";
import { OPERATOR_TOKEN, SECRET, type Site } from "./tenant.ts";

/** It is written to as a server is. The tests of whole processes cover the statements for a file. */
export const newDatabase = () => ({
  ...openLibsqlFile(join(scratch(), "gateway.db")),
  isLocal: undefined,
});

export async function startGateway({
  database = newDatabase(),
  clock = { now: Date.now() },
  environment = {},
  isLoopback = true,
  patience = 3000,
  url = "http://127.0.0.1",
  ...storeOptions
} = {}) {
  const logged = [];
  const settings = { GATEHOUSE_OPERATOR_TOKEN: OPERATOR_TOKEN, ...environment };
  const options = readOptions(settings, isLoopback, (line) => logged.push(line));
  const gateway = await openGateway({
    ...options,
    database,
    secret: SECRET,
    url,
    // Moving `now` lets time pass. Setting `wrongBy` steps the time of day, and no time passes.
    clock: () => clock.now + (clock.wrongBy ?? 0),
    stopwatch: () => clock.now,
    patience,
    ...storeOptions,
  });
  const app = createApp(gateway, options);
  const site: Site = {
    url,
    fetch: async (to, init) => app.request(to, init),
  };
  const operator = createClient({ ...site, apiKey: OPERATOR_TOKEN });
  return { ...site, app, gateway, database, clock, logged, operator };
}
