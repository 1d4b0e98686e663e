/** Signing needs `node:crypto`, so nothing that `gatehouse/verify` loads may import this file. */
import { createPrivateKey, type KeyObject, sign } from "node:crypto";
import { bytesOf, encode } from "./bytes.ts";
import { publicKeyOf } from "./ed25519.ts";
import type { Signer } from "./keys.ts";

/** Its key can be handed to another thread. */
export interface PrivateSigner extends Omit<Signer, "publicKey"> {
  privateKey: KeyObject;
}

export function signerOf(kid: string, privateKey: KeyObject): PrivateSigner {
  return { kid, privateKey, sign: (message) => sign(null, bytesOf(message), privateKey) };
}

export function createSigner(kid: string, seed: Uint8Array): Signer & PrivateSigner {
  const publicKey = publicKeyOf(seed);
  const [d, x] = [encode(seed, "base64url"), encode(publicKey, "base64url")];
  const key = createPrivateKey({ key: { kty: "OKP", crv: "Ed25519", d, x }, format: "jwk" });
  return { ...signerOf(kid, key), publicKey };
}
