/** Entry of the compiled executable, which holds no native addon. */
import { start } from "../src/cli/start.ts";

await start(process.argv.slice(2), {
  async openDatabaseFile(path) {
    const { Database } = await import("bun:sqlite");
    const { bunSqlite } = await import("../src/store/drivers/bun-sqlite.ts");
    return bunSqlite(new Database(path));
  },
});
