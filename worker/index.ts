/** The gateway on Cloudflare Workers. One Durable Object runs the app, so requests share commits. */
import { openGateway } from "../src/gateway/gateway.ts";
import { createApp } from "../src/server/app.ts";
import type { App } from "../src/server/context.ts";
import { badSetting, type Environment, readOptions } from "../src/server/options.ts";
import { durableObjectSqlite, type ObjectStorage } from "../src/store/drivers/durable-object.ts";
import { GatehouseError } from "../src/wire/errors.ts";

interface Bindings {
  GATEWAY: { getByName(name: string): { fetch(request: Request): Promise<Response> } };
}

async function start(
  storage: ObjectStorage,
  environment: Environment,
  origin: string,
): Promise<App> {
  const secret = environment.GATEHOUSE_SECRET?.trim();
  if (!secret) throw badSetting("Set the master secret: wrangler secret put GATEHOUSE_SECRET");
  const options = readOptions(environment, false, console.log);
  const url = options.publicUrl ?? origin;
  return createApp(
    await openGateway({
      database: durableObjectSqlite(storage),
      secret,
      url,
      allowedHosts: options.allowedHosts,
    }),
    options,
  );
}

export class GatewayObject {
  readonly #start: (origin: string) => Promise<App>;
  #app: Promise<App> | undefined;

  constructor({ storage }: { storage: ObjectStorage }, environment: Environment) {
    this.#start = (origin) => start(storage, environment, origin);
  }

  async fetch(request: Request): Promise<Response> {
    try {
      this.#app ??= this.#start(new URL(request.url).origin);
      return await (await this.#app).fetch(request);
    } catch (error) {
      this.#app = undefined;
      if (!(error instanceof GatehouseError)) throw error;
      return Response.json({ error: error.message, code: error.code }, { status: 503 });
    }
  }
}

export default {
  fetch: (request: Request, { GATEWAY }: Bindings): Promise<Response> =>
    GATEWAY.getByName("gateway").fetch(request),
};
