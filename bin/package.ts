/** Entry of the CLI when it runs from the package. */
import { start } from "../src/cli/start.ts";

await start(process.argv.slice(2), {
  async openDatabaseFile(path) {
    const { openOnThread } = await import("./thread.ts");
    const { openLibsqlFile } = await import("./libsql-file.ts");
    return openOnThread(new URL("./libsql-thread.ts", import.meta.url), path, openLibsqlFile);
  },
});
