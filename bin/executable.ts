/** Entry of the compiled executable, which holds no native addon. */
import { main } from "../src/cli/main.ts";

await main(process.argv.slice(2));
