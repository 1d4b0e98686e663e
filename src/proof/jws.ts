/** Compact JWS (RFC 7515) with EdDSA, and nothing else. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { decode, encode } from "./bytes.ts";
import { InvalidEvidence } from "./invalid.ts";
import type { KeySet, PublicKey, Signer } from "./keys.ts";

/** Strict, so a header can bring neither a key of its own nor a critical extension. */
const Header = v.strictObject({ alg: v.literal("EdDSA"), kid: v.string(), typ: v.literal("JWT") });

export function signJws(claims: object, signer: Signer): string {
  const header = JSON.stringify({ alg: "EdDSA", kid: signer.kid, typ: "JWT" });
  const signed = `${encode(header, "base64url")}.${encode(JSON.stringify(claims), "base64url")}`;
  return `${signed}.${encode(signer.sign(signed), "base64url")}`;
}

/** Any spelling will do here, since the signature covers the part's very characters. */
function parsePart(part = ""): unknown {
  try {
    return JSON.parse(Buffer.from(part, "base64url").toString());
  } catch {
    throw new InvalidEvidence("MALFORMED", "A part of the receipt is not base64url JSON");
  }
}

/** The claims, unchecked. Only for a JWS read from the gateway's own ledger. */
export function claimsOf<Claims>(jws: string): Claims {
  return parsePart(jws.split(".")[1]) as Claims;
}

/** A ledger repeats one header for as long as one key signs. */
let latest: { part: string; kid: string } | undefined;

function kidOf([part = "", ...rest]: string[]): string {
  if (rest.length === 2 && part === latest?.part) return latest.kid;
  const header = rest.length === 2 ? parsePart(part) : undefined;
  if (!v.is(Header, header)) {
    throw new InvalidEvidence("MALFORMED", "The receipt is not a three-part JWS signed with EdDSA");
  }
  latest = { part, kid: header.kid };
  return header.kid;
}

function keyOf(parts: string[], keys: KeySet): PublicKey {
  const kid = kidOf(parts);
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
): { key: PublicKey; signed: string; signature: Uint8Array; payload?: string } {
  const parts = jws.split(".");
  const key = keyOf(parts, keys);
  const signature = decode(parts[2] ?? "", "base64url");
  if (!signature) throw badSignature();
  return { key, signed: jws.slice(0, jws.lastIndexOf(".")), signature, payload: parts[1] };
}

/** Gives the claims. */
export function verifyJws(jws: string, keys: KeySet): unknown {
  const { key, signed, signature, payload } = unpack(jws, keys);
  if (!key.verify(signed, signature)) throw badSignature();
  return parsePart(payload);
}

export async function verifyJwsAsync(jws: string, keys: KeySet): Promise<unknown> {
  const { key, signed, signature, payload } = unpack(jws, keys);
  if (!(await key.verifyAsync(signed, signature))) throw badSignature();
  return parsePart(payload);
}
