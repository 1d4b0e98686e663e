/** OpenID Connect's code flow with PKCE, state and a nonce. It yields one verified address. */
import * as oauth from "oauth4webapi";
import { messageOf } from "../../base/errors.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Provider } from "./settings.ts";
import { addressIn, type Claims, isEntra, isGoogle } from "./vouching.ts";

const TIMEOUT_MS = 10_000;

/** What the browser carries, sealed, from the start of a sign-in to its end. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
  redirectUri: string;
}

export function newAttempt(redirectUri: string): Attempt {
  return {
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    verifier: oauth.generateRandomCodeVerifier(),
    redirectUri,
  };
}

/** The settings take plain HTTP for a loopback issuer only. */
function optionsFor({ issuer }: Provider): {
  [oauth.allowInsecureRequests]: boolean;
  signal: AbortSignal;
} {
  return {
    [oauth.allowInsecureRequests]: issuer.startsWith("http:"),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
}

async function discover(provider: Provider): Promise<oauth.AuthorizationServer> {
  const issuer = new URL(provider.issuer);
  const response = await oauth.discoveryRequest(issuer, optionsFor(provider));
  return oauth.processDiscoveryResponse(issuer, response);
}

/** Basic is the default of the standard, for a provider that names no method. */
function credentialsFor(server: oauth.AuthorizationServer, secret?: string): oauth.ClientAuth {
  if (!secret) return oauth.None();
  const takesBasic = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic");
  if (takesBasic === false) return oauth.ClientSecretPost(secret);
  // The library would also escape `-`, `_` and `.`, which Google and others do not unescape.
  return (_server, { client_id }, _body, headers) => {
    const pair = [client_id, secret].map(encodeURIComponent).join(":");
    headers.set("authorization", `Basic ${btoa(pair)}`);
  };
}

function causeOf(error: unknown): string {
  if (error instanceof oauth.ResponseBodyError)
    return `refused to finish this sign-in (${error.error.slice(0, 64)})`;
  if (error instanceof oauth.WWWAuthenticateChallengeError)
    return "refused the gateway's credentials";
  if (!(error instanceof oauth.OperationProcessingError)) return "could not be reached";
  return error.cause instanceof Response && !error.cause.ok
    ? `answered with HTTP ${error.cause.status}`
    : "gave an answer that did not hold";
}

/** Only the message and the provider's code are logged: the rest of the error may hold tokens. */
function failed(error: unknown): never {
  if (error instanceof oauth.AuthorizationResponseError) {
    const message = `The identity provider did not sign you in (${error.error.slice(0, 64)}).`;
    throw new ApiError(error.error === "access_denied" ? "FORBIDDEN" : "SIGN_IN_FAILED", message);
  }
  const code = error instanceof oauth.ResponseBodyError ? ` (${error.error})` : "";
  const message = `The identity provider ${causeOf(error)}. Try again. The gateway's log has the details.`;
  const cause = new Error(`Sign-in failed: ${messageOf(error)}${code}`);
  throw Object.assign(new ApiError("SIGN_IN_FAILED", message), { cause });
}

export async function authorizationUrl(
  provider: Provider,
  attempt: Attempt,
  asksAgain: boolean,
): Promise<string> {
  const url = await discover(provider)
    .then((server) => new URL(server.authorization_endpoint ?? ""))
    .catch(failed);
  const parameters = {
    client_id: provider.clientId,
    redirect_uri: attempt.redirectUri,
    response_type: "code",
    scope: "openid email",
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
    // Google has no `login`, and many others have no `select_account`.
    ...(asksAgain && { prompt: isGoogle(provider.issuer) ? "select_account" : "login" }),
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return url.href;
}

async function fetchClaims(
  provider: Provider,
  { state, nonce, verifier, redirectUri }: Attempt,
  query: URLSearchParams,
): Promise<Claims> {
  const server = await discover(provider);
  const [client, options] = [{ client_id: provider.clientId }, optionsFor(provider)];
  const response = await oauth.authorizationCodeGrantRequest(
    server,
    client,
    credentialsFor(server, provider.clientSecret),
    oauth.validateAuthResponse(server, client, query, state),
    redirectUri,
    verifier,
    options,
  );
  const tokens = await oauth.processAuthorizationCodeResponse(server, client, response, {
    expectedNonce: nonce,
    requireIdToken: true,
  });
  await oauth.validateApplicationLevelSignature(server, response, options);
  const claims = oauth.getValidatedIdTokenClaims(tokens) as oauth.IDToken;
  // Entra vouches in the ID token only.
  const isWhole = isEntra(provider.issuer) || (claims.email && "email_verified" in claims);
  if (isWhole || !server.userinfo_endpoint) return claims;
  const profile = await oauth.userInfoRequest(server, client, tokens.access_token, options);
  return oauth.processUserInfoResponse(server, client, claims.sub, profile);
}

export async function verifiedAddress(
  provider: Provider,
  attempt: Attempt,
  query: URLSearchParams,
): Promise<string> {
  return addressIn(provider.issuer, await fetchClaims(provider, attempt, query).catch(failed));
}
