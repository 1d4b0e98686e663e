/** Lets the npm scripts use Bun on a machine that has only Node. */
import { runBun } from "../bin/runtime.js";

runBun(process.argv.slice(2));
