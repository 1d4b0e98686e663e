/** Entry of the compiled executable, which holds no native addon. */
import { start } from "../src/cli/start.ts";

await start(process.argv.slice(2), {
  async openDatabaseFile(path) {
    const { openOnThread } = await import("./thread.ts");
    const { openSqliteFile } = await import("./sqlite-file.ts");
    return openOnThread(new URL("./sqlite-thread.ts", import.meta.url), path, openSqliteFile);
  },
});
