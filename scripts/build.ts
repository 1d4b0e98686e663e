/** `npm run build`: writes dist/gatehouse. */
import { compile } from "./compile.ts";

await compile("dist/gatehouse");
console.log("Built dist/gatehouse");
