/** Lends a Durable Object's SQLite over HTTP, so that the store's contract can run on its driver. */
import { durableObjectSqlite } from "../../src/store/drivers/durable-object.ts";

export class GatewayObject {
  constructor({ storage }) {
    this.database = durableObjectSqlite(storage);
  }

  async fetch(request) {
    const { statements, mode } = await request.json();
    return this.database.batch(statements, mode).then(
      (rows) => Response.json({ rows }),
      (error) => Response.json({ error: error.message }),
    );
  }
}

export default { fetch: (request, { GATEWAY }) => GATEWAY.getByName(request.url).fetch(request) };
