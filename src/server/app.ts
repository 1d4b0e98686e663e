/** The gateway as a Hono app, the same on every runtime. */

import { Hono } from "hono";
import { routePath } from "hono/route";
import { isoTime } from "../base/time.ts";
import { Capacity } from "../doors/git/capacity.ts";
import { limitsOfRuntime } from "../doors/git/limits.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { unwrapped } from "../store/database.ts";
import { ApiError } from "../wire/api-error.ts";
import { mountApi, noSuchRoute } from "./api/mount.ts";
import { createAuthenticator } from "./authenticator.ts";
import { isForConsole, mountConsole, showFailure } from "./console/mount.tsx";
import { noSuchPage } from "./console/signed-in.ts";
import type { App, RequestContext } from "./context.ts";
import { mountBroker } from "./git-routes.ts";
import { Metrics } from "./metrics.ts";
import type { ServerOptions } from "./options.ts";
import { limitRates } from "./rate-limits.ts";
import { mountServices } from "./service-routes.ts";
import { Shares } from "./shares.ts";
import { mountSlack } from "./slack-routes.ts";

function refuse(context: RequestContext, error: ApiError): Response {
  const { message, code, details, status } = error;
  const headers = new Headers({ "content-type": "application/json", "cache-control": "no-store" });
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (status === 405) headers.set("allow", String(details.allow));
  if (status === 429 || status === 503) {
    headers.set("retry-after", String(details.retry_after ?? 1));
  }
  context.set("code", code);
  if (isForConsole(context)) {
    const page = showFailure(context, error);
    const wait = headers.get("retry-after");
    if (wait) page.headers.set("retry-after", wait);
    return page;
  }
  const body = JSON.stringify({ error: message, code, ...details });
  return new Response(`${body}\n`, { status, headers });
}

export function createApp(gateway: Gateway, options: ServerOptions): App {
  const app: App = new Hono();
  const metrics = new Metrics();
  const shares = new Shares(options.rateLimits.denials, gateway.store.stopwatch);
  const authenticate = createAuthenticator(gateway, metrics, shares);

  // A line names the route, never the URL: people paste secrets into those.
  app.use(async (context, next) => {
    const started = performance.now();
    await next();
    const milliseconds = performance.now() - started;
    const [route, { status }] = [routePath(context, -1), context.res];
    metrics.countRequest(route, status, milliseconds);
    options.logRequest?.({
      time: isoTime(Date.now()),
      method: context.req.method,
      route,
      status,
      code: context.get("code"),
      ms: Math.round(milliseconds * 10) / 10,
      tenant: context.get("caller")?.tenant_id,
      actor: context.get("caller")?.id,
    });
  });

  limitRates(app, options, gateway.store.stopwatch);
  mountApi(app, gateway, options, metrics, shares, authenticate);
  mountConsole(app, gateway, options.signIn);
  mountSlack(app, gateway);
  const capacity = new Capacity(limitsOfRuntime());
  mountBroker(app, options, authenticate, capacity);
  mountServices(app, options, authenticate, capacity);

  app.notFound((context) =>
    refuse(context, isForConsole(context) ? noSuchPage() : noSuchRoute(context.req)),
  );
  app.onError((thrown, context) => {
    const error = unwrapped(thrown);
    const cause = error instanceof ApiError ? error.cause : error;
    if (cause) options.logError(routePath(context, -1), cause);
    if (error instanceof ApiError) return refuse(context, error);
    const message = "The gateway failed, and permitted nothing. Its log has the cause.";
    return refuse(context, new ApiError("INTERNAL_ERROR", message));
  });
  return app;
}
