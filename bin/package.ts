/** Entry of the CLI when it runs from the package. */
import { start } from "../src/cli/start.ts";

await start(process.argv.slice(2), {
  openDatabaseFile: async (path) => (await import("./libsql-file.ts")).openLibsqlFile(path),
});
