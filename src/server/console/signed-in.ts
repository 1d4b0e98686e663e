/** Who is at the console, and whether a form is really theirs. Both are asked at every request. */
import { createHmac } from "node:crypto";
import type { Caller } from "../../gateway/caller.ts";
import type { Call } from "../../gateway/change.ts";
import { confirmMember } from "../../gateway/tenants/members.ts";
import { confirmKey, findHolder } from "../../gateway/tenants/sessions.ts";
import { findListed, isAddress } from "../../policy/review/identity.ts";
import { ACCESS } from "../../wire/access.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { RouteName } from "../../wire/routes.ts";
import type { FreezeState } from "../../wire/tenants.ts";
import { isSameSecret } from "../api/authorize.ts";
import { ACCESS_HEADER, addressFromAccess } from "./cloudflare-access.ts";
import { type PageRequest, readCookie, readForm } from "./http.ts";

export interface Visitor {
  caller: Caller;
  /** The session's token. Absent where a proxy keeps the session. */
  session?: string;
  /** Where that proxy ends it. */
  signOutPath?: string;
}

/** One request by someone who is signed in. */
export interface SignedIn extends PageRequest, Omit<Visitor, "caller"> {
  call: Call;
  /** The path under which the tenant's pages are. */
  home: string;
  tenantName: string;
  freeze: FreezeState;
}

export const homeOf = (tenantId: string): string => `/console/${tenantId}`;

export function noSuchPage(): ApiError {
  return new ApiError("NOT_FOUND", "There is no such page. Check that the link was copied whole.");
}

export const isTenantId = (id: string): boolean =>
  /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(id);

export function tenantIdOf({ context }: PageRequest): string {
  const id = context.req.param("tenant") ?? "";
  if (isTenantId(id)) return id;
  throw noSuchPage();
}

/** The member behind an address that a provider, or the proxy in front of one, vouches for. */
export function admit(request: PageRequest, tenantId: string, address: string): Promise<Caller> {
  const { domains } = request.signIn;
  if (address.length > LIMITS.idLength || !isAddress(address)) {
    const message = "Your sign-in did not give one plain ASCII email address. Use another account.";
    throw new ApiError("FORBIDDEN", message);
  }
  if (domains.length > 0 && !findListed(domains, address)) {
    const message = `The domain of ${address} may not sign in here. Use another account, or ask the operator to add it to GATEHOUSE_EMAIL_DOMAINS.`;
    throw new ApiError("FORBIDDEN", message);
  }
  return confirmMember(request.gateway, tenantId, "oidc", address.toLowerCase());
}

async function bySession(request: PageRequest, tenantId: string): Promise<Visitor | undefined> {
  const { gateway, signIn } = request;
  const session = readCookie(request, tenantId);
  const holder = session && (await findHolder(gateway, tenantId, "session", session));
  if (!holder) return undefined;
  const caller = holder.address
    ? signIn.provider && (await admit(request, tenantId, holder.address))
    : await confirmKey(gateway, holder);
  return caller && { caller, session };
}

async function byProxy(request: PageRequest, tenantId: string): Promise<Visitor | undefined> {
  const { context, signIn } = request;
  const address = context.req.header("x-forwarded-email");
  if (!signIn.proxySecret || !address) return undefined;
  if (!isSameSecret(context.req.header("x-gatehouse-proxy-secret") ?? "", signIn.proxySecret)) {
    const message =
      "X-Forwarded-Email came without the right X-Gatehouse-Proxy-Secret. Ask the operator to give oauth2-proxy the value of GATEHOUSE_PROXY_SECRET.";
    throw new ApiError("FORBIDDEN", message);
  }
  return { caller: await admit(request, tenantId, address), signOutPath: "/oauth2/sign_out" };
}

async function byAccess(request: PageRequest, tenantId: string): Promise<Visitor | undefined> {
  const { context, gateway, signIn } = request;
  const token = context.req.header(ACCESS_HEADER);
  if (!signIn.access || !token) return undefined;
  const address = await addressFromAccess(signIn.access, token, gateway.store.clock());
  return {
    caller: await admit(request, tenantId, address),
    signOutPath: "/cdn-cgi/access/logout",
  };
}

export async function identify(request: PageRequest, id: string): Promise<Visitor | undefined> {
  return (await bySession(request, id)) ?? (await byAccess(request, id)) ?? byProxy(request, id);
}

/** A page is open to the roles of the API route that it stands for. */
export function may({ call }: SignedIn, route: RouteName): boolean {
  const roles = ACCESS[route];
  return typeof roles !== "string" && roles.some((role) => role === call.caller.role);
}

/** Good for one person, in one session, to do one thing to one subject. */
export function formToken(
  { gateway, call, session }: SignedIn,
  action: string,
  subject = "",
): string {
  const { tenant_id, id } = call.caller;
  return createHmac("sha256", gateway.store.vault.derive("console form"))
    .update(JSON.stringify([tenant_id, id, session, action, subject]))
    .digest("base64url");
}

export async function readOwnForm(
  signedIn: SignedIn,
  action: string,
  subject = "",
): Promise<Record<string, string>> {
  const { csrf = "", ...fields } = await readForm(signedIn);
  if (isSameSecret(csrf, formToken(signedIn, action, subject))) return fields;
  const message =
    "This form was made for another sign-in or another action, so nothing was done. Load the page again.";
  throw new ApiError("FORBIDDEN", message);
}
