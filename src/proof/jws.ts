/** Compact JWS (RFC 7515) with EdDSA, and nothing else. */
import * as v from "valibot";
import { decode, encode } from "./bytes.ts";
import { InvalidEvidence } from "./invalid.ts";
import type { KeySet, Signer } from "./keys.ts";

/** Strict, so a header can bring neither a key of its own nor a critical extension. */
const Header = v.strictObject({ alg: v.literal("EdDSA"), kid: v.string(), typ: v.literal("JWT") });

export function signJws(claims: object, signer: Signer): string {
  const header = JSON.stringify({ alg: "EdDSA", kid: signer.kid, typ: "JWT" });
  const signed = `${encode(header, "base64url")}.${encode(JSON.stringify(claims), "base64url")}`;
  return `${signed}.${encode(signer.sign(signed), "base64url")}`;
}

function parsePart(part: string | undefined): unknown {
  try {
    return JSON.parse(decode(part ?? "", "base64url")?.toString() ?? "");
  } catch {
    throw new InvalidEvidence("MALFORMED", "A part of the receipt is not base64url JSON");
  }
}

/** The claims, unchecked. Only for a JWS read from the gateway's own ledger. */
export function claimsOf<Claims>(jws: string): Claims {
  return parsePart(jws.split(".")[1]) as Claims;
}

export function verifyJws(jws: string, keys: KeySet): { kid: string; claims: unknown } {
  const parts = jws.split(".");
  const header = parts.length === 3 ? parsePart(parts[0]) : undefined;
  if (!v.is(Header, header)) {
    throw new InvalidEvidence("MALFORMED", "The receipt is not a three-part JWS signed with EdDSA");
  }
  const key = keys.get(header.kid);
  if (!key) {
    const kid = header.kid.slice(0, 64);
    throw new InvalidEvidence(
      "UNKNOWN_KEY",
      `The receipt names key "${kid}", which is not in the key set. If the gateway rotated its key, save its JWKS again`,
    );
  }
  const signature = decode(parts[2] ?? "", "base64url");
  if (!signature || !key.verify(`${parts[0]}.${parts[1]}`, signature)) {
    throw new InvalidEvidence(
      "BAD_SIGNATURE",
      "The signature does not match: the receipt was changed, or the keys are another gateway's",
    );
  }
  return { kid: key.kid, claims: parsePart(parts[1]) };
}
