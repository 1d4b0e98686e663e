/** Ed25519 (RFC 8032): deriving public keys, and checking signatures. */
import { getPublicKey, hashes, Point, verify } from "@noble/ed25519";
import { sha512 } from "@noble/hashes/sha2.js";
import { bytesOf, type Data, encode } from "./bytes.ts";
import { nodeCrypto } from "./runtime.ts";

// Noble's synchronous functions need to be given a hash.
hashes.sha512 ??= sha512;

export interface Verifier {
  verify(message: Data, signature: Uint8Array): boolean;
  /** Uses the runtime's pool of threads, if it has one, so that several checks run at once. */
  verifyAsync(message: string, signature: Uint8Array): Promise<boolean>;
}

export function publicKeyOf(seed: Uint8Array): Uint8Array {
  return getPublicKey(seed);
}

/**
 * Decodes a point of the curve. Bytes that are not its canonical encoding (section 5.1.3) give
 * undefined.
 */
function pointOf(bytes: Uint8Array): Point | undefined {
  try {
    return Point.fromBytes(bytes, false);
  } catch {
    return undefined;
  }
}

/** Anyone can forge a signature for a key of small order, and OpenSSL would accept it. */
export function isPublicKey(bytes: Uint8Array): boolean {
  return pointOf(bytes)?.isSmallOrder() === false;
}

/**
 * Noble multiplies the equation of section 5.1.7 by the cofactor, and OpenSSL does not. The two
 * agree on points with no torsion, so a browser accepts no signature that a server refuses.
 */
function portableVerifier(publicKey: Uint8Array): Verifier {
  const isPlain = (point: Uint8Array): boolean => pointOf(point)?.isTorsionFree() === true;
  const isKeyPlain = isPlain(publicKey);
  const holds = (message: Data, signature: Uint8Array): boolean =>
    isKeyPlain &&
    signature.length === 64 &&
    isPlain(signature.subarray(0, 32)) &&
    verify(signature, bytesOf(message), publicKey, { zip215: false });
  return { verify: holds, verifyAsync: async (message, signature) => holds(message, signature) };
}

/** The key must have passed `isPublicKey`. */
export function verifierFor(publicKey: Uint8Array): Verifier {
  const native = nodeCrypto();
  if (!native) return portableVerifier(publicKey);
  const { createPublicKey, verify: verifyNatively } = native;
  const jwk = { kty: "OKP", crv: "Ed25519", x: encode(publicKey, "base64url") };
  const key = createPublicKey({ key: jwk, format: "jwk" });
  return {
    verify: (message, signature) =>
      signature.length === 64 && verifyNatively(null, bytesOf(message), key, signature),
    verifyAsync: (message, signature) =>
      new Promise((resolve, reject) => {
        if (signature.length !== 64) return resolve(false);
        verifyNatively(null, bytesOf(message), key, signature, (error, holds) =>
          error ? reject(error) : resolve(holds),
        );
      }),
  };
}
