/** A GitHub App's key as a credential. It never leaves the gateway: upstream gets tokens of an hour. */
import { Buffer } from "node:buffer";
import { SignJWT } from "jose/jwt/sign";
import { LRUCache } from "lru-cache";
import * as v from "valibot";
import { sha256Hex } from "../../proof/bytes.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import { GITHUB_APP } from "../../wire/forges.ts";
import { Token } from "../../wire/repositories.ts";
import type { Gateway } from "../gateway.ts";
import { callOut, USER_AGENT } from "./outbound.ts";

const FORM = new RegExp(`^${GITHUB_APP}([\\w.]+):(\\d+):([\\w+/=-]+)$`);
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
/** A token lives for an hour. What is left after this is for a push or a clone that it has begun. */
const KEPT_MS = 45 * 60_000;
const TIMEOUT_MS = 15_000;

const tokens = new LRUCache<string, { token: string; since: number }>({ max: 1000 });

/** @throws if the credential is not whole, so that a typing mistake is found when it is set. */
export async function readApp(
  credential: string,
): Promise<[app: string, installation: string, key: CryptoKey]> {
  const [, app = "", installation = "", encoded = ""] = FORM.exec(credential) ?? [];
  const key = await crypto.subtle
    .importKey("pkcs8", Buffer.from(encoded, "base64"), RSA, false, ["sign"])
    .catch(() => {
      throw invalidField(
        "credential",
        `must be ${GITHUB_APP}APP:INSTALLATION:KEY, with an RSA key as PKCS #8 in base64`,
      );
    });
  return [app, installation, key];
}

async function newToken(gateway: Gateway, api: string, credential: string): Promise<string> {
  const [app, installation, key] = await readApp(credential);
  // GitHub takes a JWT of at most ten minutes, and advises dating it a minute back.
  const now = Math.floor(gateway.store.clock() / 1000);
  const jwt = await new SignJWT({ iss: app, iat: now - 60, exp: now + 300 })
    .setProtectedHeader({ alg: "RS256", typ: "JWT" })
    .sign(key);
  const answer = await callOut(
    gateway,
    `${api}/app/installations/${installation}/access_tokens`,
    "GitHub's API",
    {
      method: "POST",
      headers: {
        authorization: `Bearer ${jwt}`,
        accept: "application/vnd.github+json",
        "user-agent": USER_AGENT,
      },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    },
  ).catch((error) => {
    if (error instanceof ApiError) throw error;
    throw new ApiError(
      "UPSTREAM_FAILED",
      "GitHub could not be reached for the app's token. Retry.",
    );
  });
  const body = await answer.json().catch(() => null);
  if (answer.ok && v.is(v.object({ token: Token }), body)) return body.token;
  const message = `GitHub answered HTTP ${answer.status} when asked for the app's token. An admin must check its key, its two ids and the gateway's clock.`;
  throw new ApiError("UPSTREAM_FAILED", message, { upstream_status: answer.status });
}

/** Gives what is sent to upstream: any other credential itself, and for an app's key a live token. */
export async function tokenFor(gateway: Gateway, api: string, credential: string): Promise<string> {
  if (!credential.startsWith(GITHUB_APP)) return credential;
  const [id, since] = [sha256Hex(`${api} ${credential}`), gateway.store.stopwatch()];
  const kept = tokens.get(id);
  if (kept && since - kept.since < KEPT_MS) return kept.token;
  const token = await newToken(gateway, api, credential);
  tokens.set(id, { token, since });
  return token;
}
