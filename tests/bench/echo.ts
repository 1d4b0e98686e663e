/** The floor: Hono reading a JSON body and sending it back. */
import { Hono } from "hono";

const app = new Hono().post("/", async (context) => context.json(await context.req.json()));
console.log(Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: app.fetch }).url.href);
