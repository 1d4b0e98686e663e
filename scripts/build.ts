/** `npm run build`: writes dist/gatehouse, and the libraries for Node into lib/. */
import { compile } from "./compile.ts";

await Bun.$`${process.execPath} run --silent prepare`;
await compile("dist/gatehouse");
console.log("Built dist/gatehouse");
