/**
 * Compact JWS (RFC 7515) with EdDSA, and nothing else. jose reads the header and the claims. Signing
 * and verifying are done here, because jose's are asynchronous and slower.
 */
import { decodeProtectedHeader } from "jose/decode/protected_header";
import { decodeJwt } from "jose/jwt/decode";
import * as v from "valibot";
import { decode, encode } from "./bytes.ts";
import { InvalidEvidence } from "./invalid.ts";
import type { KeySet, PublicKey, Signer } from "./keys.ts";

/** Strict, so a header can bring neither a key of its own nor a critical extension. */
const Header = v.strictObject({ alg: v.literal("EdDSA"), kid: v.string(), typ: v.literal("JWT") });

export function signJson(claims: string, { kid, sign }: Omit<Signer, "publicKey">): string {
  const header = JSON.stringify({ alg: "EdDSA", kid, typ: "JWT" });
  const signed = `${encode(header, "base64url")}.${encode(claims, "base64url")}`;
  return `${signed}.${encode(sign(signed), "base64url")}`;
}

export function signJws(claims: object, signer: Signer): string {
  return signJson(JSON.stringify(claims), signer);
}

function parsed<Part>(read: (jws: string) => Part, jws: string): Part {
  try {
    return read(jws);
  } catch {
    throw new InvalidEvidence("MALFORMED", "The receipt is not a three-part JWS of base64url JSON");
  }
}

/** The claims, with no check of the signature. Use it only on a JWS that is already trusted. */
export function claimsOf<Claims>(jws: string): Claims {
  return parsed(decodeJwt, jws) as Claims;
}

/** The header that was read last. A ledger repeats one header for as long as one key signs. */
let latest: { part: string; kid: string } | undefined;

function kidOf(jws: string, [part = "", ...rest]: string[]): string {
  if (rest.length === 2 && part === latest?.part) return latest.kid;
  const header = rest.length === 2 ? parsed(decodeProtectedHeader, jws) : undefined;
  if (!v.is(Header, header)) {
    throw new InvalidEvidence("MALFORMED", "The receipt is not a three-part JWS signed with EdDSA");
  }
  latest = { part, kid: header.kid };
  return header.kid;
}

function keyOf(kid: string, keys: KeySet): PublicKey {
  const key = keys.get(kid);
  if (key) return key;
  throw new InvalidEvidence(
    "UNKNOWN_KEY",
    `The receipt names key "${kid.slice(0, 64)}", which is not in the key set. If the gateway rotated its key, save its JWKS again`,
  );
}

function badSignature(): InvalidEvidence {
  return new InvalidEvidence(
    "BAD_SIGNATURE",
    "The signature does not match: the receipt was changed, or the keys are another gateway's",
  );
}

function unpack(
  jws: string,
  keys: KeySet,
): { key: PublicKey; signed: string; signature: Uint8Array } {
  const parts = jws.split(".");
  const key = keyOf(kidOf(jws, parts), keys);
  const signature = decode(parts[2] ?? "", "base64url");
  if (!signature) throw badSignature();
  return { key, signed: jws.slice(0, jws.lastIndexOf(".")), signature };
}

/** Returns the claims, if a key of the set signed them. */
export function verifyJws(jws: string, keys: KeySet): unknown {
  const { key, signed, signature } = unpack(jws, keys);
  if (!key.verify(signed, signature)) throw badSignature();
  return claimsOf(jws);
}

export async function verifyJwsAsync(jws: string, keys: KeySet): Promise<unknown> {
  const { key, signed, signature } = unpack(jws, keys);
  if (!(await key.verifyAsync(signed, signature))) throw badSignature();
  return claimsOf(jws);
}
