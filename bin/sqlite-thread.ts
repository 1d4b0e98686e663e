/** The executable's database thread. */
import { Database } from "bun:sqlite";
import { bunSqlite } from "../src/store/drivers/bun-sqlite.ts";
import { answerBatches } from "./thread.ts";

answerBatches((path) => bunSqlite(new Database(path)));
