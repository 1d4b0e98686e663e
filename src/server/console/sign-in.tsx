/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** Signing in and out: by the operator's identity provider, or by a one-time link. */

import type { PropsWithChildren } from "hono/jsx";
import * as sessions from "../../gateway/tenants/sessions.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import { withQuery } from "./format.ts";
import type { PageRequest } from "./http.ts";
import * as http from "./http.ts";
import { Plain } from "./layout.tsx";
import { type Attempt, authorizationUrl, newAttempt, verifiedAddress } from "./oidc.ts";
import { Kept, Notice, Text } from "./parts.tsx";
import type { Provider } from "./settings.ts";
import { admit, homeOf, readOwnForm, type SignedIn, tenantIdOf } from "./signed-in.ts";

interface PendingSignIn extends Attempt {
  tenantId: string;
  next: string;
  until: number;
}

const SEALED_FOR = "console sign-in";
const CALLBACK = "/console/callback";

/** One of the tenant's own pages, whatever was asked for. */
export function ownPath(tenantId: string, wanted = ""): string {
  const home = homeOf(tenantId);
  const isOwn = new RegExp(`^${home}(/[\\w-]+){0,3}(\\?[\\w%&=.+*-]{0,1024})?$`).test(wanted);
  return isOwn ? wanted : home;
}

interface Prompt {
  request: PageRequest;
  tenantId: string;
  next: string;
  /** Why whoever is signed in may not enter. */
  why?: string;
}

function SignIn({ request, tenantId, next, why, children }: PropsWithChildren<Prompt>) {
  return (
    <Plain title="Sign in">
      {why ? <Notice tone="bad">{why}</Notice> : <p class="muted">Sign in to continue.</p>}
      {children}
      {request.signIn.provider && (
        <a class="button primary wide" href={signInPath(tenantId, next, why !== undefined)}>
          {why ? "Use another account" : "Continue with single sign-on"}
        </a>
      )}
      <p class="muted">
        With an admin, reviewer or auditor key, run <code>gatehouse console</code> and open the link
        that it prints.
      </p>
    </Plain>
  );
}

function signInPath(tenantId: string, next: string, asksAgain = false): string {
  return withQuery(`${homeOf(tenantId)}/sign-in`, { next, again: asksAgain ? 1 : undefined });
}

/**
 * The page is the same whether or not the tenant exists. `refusal` is why whoever is signed in may
 * not enter.
 */
export async function askToSignIn(
  request: PageRequest,
  tenantId: string,
  refusal?: ApiError,
): Promise<Response> {
  const { context } = request;
  const next = ownPath(tenantId, http.pageOf(request));
  // A one-time link is made elsewhere, so the browser has to remember where it was going.
  http.writeCookie(request, "next", next, LIMITS.linkSeconds);
  const view = (
    <SignIn request={request} tenantId={tenantId} next={next} why={refusal?.message}>
      {context.req.method === "POST" && (
        <Notice tone="bad">
          Not recorded: you are no longer signed in. Sign in, and send it again.
        </Notice>
      )}
      <Kept text={await http.typedReason(request)} />
    </SignIn>
  );
  return http.respond(context, view, refusal?.status ?? 401);
}

/** Throws the failure on, to be logged. Its page gets a button that starts the sign-in anew. */
function offerRetry(
  error: unknown,
  { tenantId, next }: Pick<PendingSignIn, "tenantId" | "next">,
): never {
  if (error instanceof ApiError) error.details.retry = signInPath(tenantId, next);
  throw error;
}

function enter(request: PageRequest, tenantId: string, session: string, next?: string): Response {
  http.writeCookie(request, tenantId, session, LIMITS.sessionSeconds);
  http.writeCookie(request, "next");
  return http.redirect(request.context, ownPath(tenantId, next));
}

function providerOf({ signIn }: PageRequest): Provider {
  if (signIn.provider) return signIn.provider;
  const message = "This gateway has no identity provider. Run gatehouse console for a link.";
  throw new ApiError("NOT_FOUND", message);
}

export async function leaveForProvider(request: PageRequest): Promise<Response> {
  const { context, gateway } = request;
  const { next, again } = context.req.query();
  const [tenantId, attempt] = [tenantIdOf(request), newAttempt(gateway.url + CALLBACK)];
  const until = gateway.store.clock() + 1000 * LIMITS.linkSeconds;
  const pending: PendingSignIn = { ...attempt, tenantId, next: ownPath(tenantId, next), until };
  const url = await authorizationUrl(providerOf(request), attempt, again === "1").catch((error) =>
    offerRetry(error, pending),
  );
  const sealed = gateway.store.vault.seal(SEALED_FOR, JSON.stringify(pending));
  // A cookie for each attempt, so that two tabs can sign in at once.
  http.writeCookie(request, attempt.state.slice(0, 8), sealed, LIMITS.linkSeconds);
  return http.redirect(context, url);
}

/** Its cookie stays until the sign-in has succeeded, so that reloading a failure gives the true cause. */
async function findPendingSignIn(request: PageRequest, state: string): Promise<PendingSignIn> {
  const { vault, clock } = request.gateway.store;
  const pending: PendingSignIn | undefined = await vault
    .open(SEALED_FOR, http.readCookie(request, state.slice(0, 8)) ?? "")
    .then(JSON.parse, () => undefined);
  const minutes = LIMITS.linkSeconds / 60;
  if (pending?.state !== state) {
    const message = `This sign-in is already finished, is over ${minutes} minutes old, or did not begin in this browser at ${request.gateway.url}.`;
    throw new ApiError("FORBIDDEN", message);
  }
  if (pending.until > clock()) return pending;
  return offerRetry(
    new ApiError("FORBIDDEN", `This sign-in took over ${minutes} minutes.`),
    pending,
  );
}

export async function returnFromProvider(request: PageRequest): Promise<Response> {
  const { context, gateway } = request;
  const query = new URL(context.req.url).searchParams;
  const pending = await findPendingSignIn(request, query.get("state") ?? "");
  const { tenantId, next, state } = pending;
  try {
    const address = await verifiedAddress(providerOf(request), pending, query);
    context.set("caller", await admit(request, tenantId, address));
    const session = await sessions.startSession(gateway, tenantId, address);
    http.writeCookie(request, state.slice(0, 8));
    return enter(request, tenantId, session, next);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 403) return offerRetry(error, pending);
    context.set("code", error.code);
    const view = <SignIn request={request} tenantId={tenantId} next={next} why={error.message} />;
    return http.respond(context, view, 403);
  }
}

function spentLink(): ApiError {
  const message = `This link was used, is over ${LIMITS.linkSeconds / 60} minutes old, or its key is revoked. Run gatehouse console for another.`;
  return new ApiError("FORBIDDEN", message);
}

/** Changes nothing, since chat programs and mail scanners open links before people do. */
export async function showLink(request: PageRequest): Promise<Response> {
  const { context, gateway } = request;
  const [tenantId, token] = [tenantIdOf(request), context.req.query("token") ?? ""];
  const holder = await sessions.findHolder(gateway, tenantId, "link", token);
  const caller = holder && (await sessions.confirmKey(gateway, holder));
  if (!caller) throw spentLink();
  const browserSecret = http.readCookie(request, "browser") ?? sessions.newToken();
  http.writeCookie(request, "browser", browserSecret, LIMITS.linkSeconds);
  return http.respond(
    context,
    <Plain title="Sign in">
      <p>
        This link signs you in once, as <Text>{caller.name ?? "an unnamed key"}</Text>, with the
        role {caller.role}. Reviews made this way count as <code>local</code>, which nobody has
        verified.
      </p>
      <form method="post" action={`${homeOf(tenantId)}/link`}>
        <button class="primary wide" type="submit" name="token" value={token}>
          Sign in
        </button>
      </form>
    </Plain>,
  );
}

export async function spendLink(request: PageRequest): Promise<Response> {
  http.checkOrigin(request);
  const [tenantId, { token = "" }] = [tenantIdOf(request), await http.readForm(request)];
  const session = await sessions.spendLink(
    request.gateway,
    tenantId,
    token,
    http.readCookie(request, "browser"),
  );
  if (!session) throw spentLink();
  return enter(request, tenantId, session, http.readCookie(request, "next"));
}

export async function signOut(signedIn: SignedIn): Promise<Response> {
  await readOwnForm(signedIn, "sign-out");
  if (signedIn.session) await sessions.endSession(signedIn.gateway, signedIn.session);
  http.writeCookie(signedIn, signedIn.call.caller.tenant_id);
  // Not a redirect: behind a proxy, that could lead to a provider, which forms may not reach.
  return http.respond(
    signedIn.context,
    <Plain title="Signed out">
      <a class="button wide" href={signedIn.home}>
        Sign in again
      </a>
    </Plain>,
  );
}
