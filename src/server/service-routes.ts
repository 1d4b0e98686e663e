/** Services: any HTTP API at /services/NAME/PATH, for agents' keys. */
import { keyInAnyHeader } from "../base/authorization.ts";
import type { Capacity } from "../doors/git/capacity.ts";
import { ServiceDoor } from "../doors/http/door.ts";
import { limitsOfRuntime, type ServiceLimits } from "../doors/http/limits.ts";
import { refuse } from "../doors/http/refusal.ts";
import { type OpenService, openService } from "../gateway/resources/services.ts";
import { ApiError } from "../wire/api-error.ts";
import type { Authenticator } from "./authenticator.ts";
import type { App, RequestContext } from "./context.ts";
import type { ServerOptions } from "./options.ts";

const ROUTE = "/services/:name/*";
/** `gh` takes a host and no base URL, so its two paths lead to the service named `github`. */
const ROUTES_OF_GH = ["/api/v3/*", "/api/graphql"];
const NAME_AND_PATH = /^\/services\/([\w-]{1,64})(\/.*)?$/;

export function mountServices(
  app: App,
  options: ServerOptions,
  authenticate: Authenticator,
  capacity: Capacity,
  limits: ServiceLimits = limitsOfRuntime(),
): void {
  const log = (cause: unknown): void => options.logError(ROUTE, cause);
  const door = new ServiceDoor(limits, capacity, log);

  const serve = async (context: RequestContext): Promise<Response> => {
    const sent = context.req.raw;
    const { pathname, search } = new URL(sent.url);
    const [, name = "", path = ""] =
      NAME_AND_PATH.exec(pathname.replace(/^(?=\/api\/)/, "/services/github")) ?? [];
    let service: OpenService | undefined;
    try {
      // Opening the service checks the key again, before anything is given away.
      const call = await authenticate(context, "service", "recall");
      service = await openService(call, name.toLowerCase());
      const { agent_id: agentId, role } = call.caller;
      if (agentId === null) {
        const message = `This key's role is ${role}, and a service needs an agent's key.`;
        throw new ApiError("FORBIDDEN", message);
      }
      // The door has its own time limits, and a model may think for longer than the server's.
      context.env?.keepOpen?.();
      const agentKey = keyInAnyHeader(sent.headers) ?? "";
      return await door.serve({ call, agentId, agentKey, service, sent, path, search });
    } catch (error) {
      // Until the service is known, its name is the best guess at its kind.
      const response = refuse(service?.kind ?? name, error, log);
      context.set("code", response.headers.get("gatehouse-code") ?? undefined);
      return response;
    }
  };
  for (const route of [ROUTE, ...ROUTES_OF_GH]) app.all(route, serve);
}
