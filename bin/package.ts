/** Entry of the CLI when it runs from the package. */
import { main } from "../src/cli/main.ts";

await main(process.argv.slice(2), {
  openDatabaseFile: async (path) => (await import("./libsql-file.ts")).openLibsqlFile(path),
});
