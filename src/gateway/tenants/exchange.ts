import { JOSEError } from "jose/errors";
import { decodeJwt } from "jose/jwt/decode";
import { jwtVerify } from "jose/jwt/verify";
import { sha256Hex } from "../../proof/bytes.ts";
import { BY, type Need } from "../../store/writer/lookups.ts";
import type { Transaction } from "../../store/writer/transaction.ts";
import { ApiError } from "../../wire/api-error.ts";
import { ACCESS_TOKEN, type Identity } from "../../wire/identities.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { activeAgent } from "../authority/agents.ts";
import { settingsOf } from "../change.ts";
import type { Gateway } from "../gateway.ts";
import { readTenant } from "../queries.ts";
import { frozenError, isFrozen } from "./freeze.ts";
import { fitsClaims, keysOfIdentity } from "./identities.ts";
import { insertKey } from "./keys.ts";

type Request = Input<"exchangeToken">;
type Claims = Record<string, unknown> & { iss: string; sub: string };

const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
const CLOCK_TOLERANCE_SECONDS = 60;
/** Beside the identity's own, the claims by which a person finds the job in GitHub or GitLab. */
const RECORDED_CLAIMS =
  "jti sha ref run_id run_attempt workflow_ref actor pipeline_id job_id user_login".split(" ");

function refused(why: string): ApiError {
  return new ApiError("TOKEN_REFUSED", `The token was refused: ${why}`);
}

/** A tenant that does not exist gives the same error, so that a stranger learns nothing. */
function unknownIssuer(): ApiError {
  return refused("the tenant has no identity with its issuer. Check the tenant's id.");
}

/** Only an issuer that the tenant lists is ever called. */
async function verify(gateway: Gateway, { subject_token, audience }: Request): Promise<Claims> {
  const { store, issuers } = gateway;
  try {
    const { iss } = decodeJwt(subject_token);
    const tenant = await readTenant(store, audience);
    const issuer = tenant?.settings.identities?.find((one) => one.issuer === iss)?.issuer;
    if (!issuer) throw unknownIssuer();
    const { payload } = await jwtVerify(subject_token, await issuers.keysOf(gateway, issuer), {
      issuer,
      algorithms: ALGORITHMS,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
      currentDate: new Date(store.clock()),
    });
    const { sub } = payload;
    if (typeof sub === "string" && sub && sub.length <= LIMITS.textLength) return payload as Claims;
    throw refused(`it needs a "sub" claim of at most ${LIMITS.textLength} characters.`);
  } catch (error) {
    throw error instanceof JOSEError ? refused(`${error.message}.`) : error;
  }
}

/** A refusal quotes the token's own claims, and never the tenant's conditions. */
function findIdentity(transaction: Transaction, claims: Claims, agentId?: string): Identity {
  if (transaction.tenant?.status !== "active") throw unknownIssuer();
  const addressed = settingsOf(transaction).identities.filter(
    ({ issuer, audience = transaction.tenantId }) =>
      issuer === claims.iss && [claims.aud].flat().includes(audience),
  );
  if (addressed.length === 0) {
    throw refused(
      `its "aud" is not the audience of an identity, which by default is the tenant's id.`,
    );
  }
  const [identity, ...others] = addressed.filter(
    (one) => fitsClaims(one, claims) && one.agent === (agentId ?? one.agent),
  );
  if (!identity) throw refused(`no identity admits "${claims.sub}". Ask the tenant's admin.`);
  if (others.some(({ agent }) => agent !== identity.agent)) {
    throw refused("it fits the identities of several agents. Choose one with agent_id.");
  }
  return identity;
}

function recordedClaims(identity: Identity, claims: Claims): Record<string, unknown> {
  const names = [...Object.keys(identity.claims), ...RECORDED_CLAIMS];
  return Object.fromEntries(Object.entries(claims).filter(([name]) => names.includes(name)));
}

export async function exchangeToken(
  gateway: Gateway,
  request: Request,
): Promise<Output<"exchangeToken">> {
  const claims = await verify(gateway, request);
  // The digest leaves out the signature, since anyone can turn a valid ECDSA signature into another.
  const token_digest = sha256Hex(request.subject_token.split(".", 2).join("."));

  const run = (transaction: Transaction): Output<"exchangeToken"> => {
    const identity = findIdentity(transaction, claims, request.agent_id);
    const { name, agent: agent_id, issuer, ttl_seconds } = identity;
    transaction.load([
      [BY.agent, agent_id],
      [BY.identity, name],
    ]);
    if (transaction.one(BY.token, token_digest)) {
      throw new ApiError("TOKEN_USED", "This token has been exchanged before. Get a new one.");
    }
    if (isFrozen(transaction)) throw frozenError();
    activeAgent(transaction, agent_id);
    if (keysOfIdentity(transaction, name).length >= LIMITS.keysPerIdentity) {
      const message = `The identity "${name}" has ${LIMITS.keysPerIdentity} keys in force, which is the limit. Retry once some expire.`;
      throw new ApiError("RATE_LIMITED", message, { retry_after: 60 });
    }

    const workload = { identity: name, issuer, subject: claims.sub };
    const holder = { role: "agent", agent_id, workload, token_digest } as const;
    const ends = transaction.now + 1000 * ttl_seconds;
    const key = insertKey(transaction, { ...holder, identity: name, expires_at: ends });
    const token_claims = recordedClaims(identity, claims);
    transaction.append("key.exchanged", { ...holder, expires_at: key.expires_at, token_claims });
    return {
      access_token: key.api_key,
      issued_token_type: ACCESS_TOKEN,
      token_type: "Bearer",
      expires_in: ttl_seconds,
      agent_id,
      key_id: key.id,
    };
  };
  const needs: Need[] = [[BY.token, token_digest]];
  return gateway.store.change(request.audience, { actor: `workload:${claims.sub}`, needs, run });
}
