/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** The way in for someone who has no link at hand: to the queue of a tenant that their browser knows. */
import { tenantName } from "../../gateway/tenants/overview.ts";
import {
  cookieNames,
  isRefusal,
  type PageRequest,
  readCookie,
  redirect,
  respond,
  writeCookie,
} from "./http.ts";
import { Plain } from "./layout.tsx";
import { Notice, Text } from "./parts.tsx";
import { homeOf, identify, isTenantId } from "./signed-in.ts";

const REMEMBERED_SECONDS = 365 * 86_400;
const MOST_TENANTS = 10;

export function rememberTenant(request: PageRequest, tenantId: string): void {
  if (readCookie(request, "home") !== tenantId)
    writeCookie(request, "home", tenantId, REMEMBERED_SECONDS);
}

/** Only someone who is signed in learns a tenant's name. */
async function nameIfSignedIn(request: PageRequest, tenantId: string): Promise<string | undefined> {
  const visitor = await identify(request, tenantId).catch((error) => {
    if (!isRefusal(error)) throw error;
  });
  return visitor ? tenantName({ ...request.gateway, caller: visitor.caller }) : undefined;
}

export async function showEntrance(request: PageRequest): Promise<Response> {
  const { context } = request;
  const typed = context.req.query("tenant")?.trim().toLowerCase();
  if (typed && isTenantId(typed)) return redirect(context, homeOf(typed));
  const remembered = [readCookie(request, "home") ?? "", ...cookieNames(request)];
  const known = [...new Set(remembered.filter(isTenantId))].slice(0, MOST_TENANTS);
  const names = await Promise.all(known.map((id) => nameIfSignedIn(request, id)));
  if (!typed && known.length === 1 && names[0]) return redirect(context, homeOf(`${known[0]}`));
  return respond(
    context,
    <Plain title="Console">
      {typed && (
        <Notice tone="bad">
          That is no tenant's id. It has 36 characters, and is in every review link.
        </Notice>
      )}
      {known.map((id, at) => (
        <a class="button primary wide wraps" href={homeOf(id)}>
          <Text>{names[at] ?? `Sign in to tenant ${id.slice(-8)}`}</Text>
        </a>
      ))}
      <p class="muted">
        Each team has its own address here. Follow a review link, or run{" "}
        <code>gatehouse console</code> and open the link that it prints.
      </p>
      <form method="get" action="/console" class="stack">
        <label>
          Or give your tenant's id
          <input name="tenant" value={typed} required autocapitalize="none" />
        </label>
        <button type="submit">Open its queue</button>
      </form>
      <a href="/console/verify">Verify a receipt</a>
    </Plain>,
    typed ? 400 : 200,
  );
}
