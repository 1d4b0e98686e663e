/** Hashes and encodings, with the same results in a browser as on a server. */
import { sha256 as portableSha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes } from "@noble/hashes/utils.js";
import * as base64url from "jose/base64url";
import { NodeBuffer, nodeCrypto } from "./runtime.ts";

type Encoding = "base64" | "base64url";

/** Bytes, or text that is to be encoded as UTF-8. */
export type Data = string | Uint8Array;

export function bytesOf(data: Data): Uint8Array {
  if (typeof data !== "string") return data;
  return NodeBuffer ? NodeBuffer.from(data) : new TextEncoder().encode(data);
}

const BunHasher = globalThis.Bun?.CryptoHasher;

/** The SHA-256 of all the parts, one after another. */
export function sha256(...parts: Data[]): Uint8Array {
  const native = BunHasher ? new BunHasher("sha256") : nodeCrypto()?.createHash("sha256");
  if (!native) return portableSha256(concatBytes(...parts.map(bytesOf)));
  for (const part of parts) native.update(part);
  return native.digest();
}

export function sha256Hex(data: Data): string {
  return (
    BunHasher?.hash("sha256", data, "hex") ??
    nodeCrypto()?.hash("sha256", data) ??
    bytesToHex(sha256(data))
  );
}

export function encode(data: Data, encoding: Encoding): string {
  if (NodeBuffer) return NodeBuffer.from(data).toString(encoding);
  const binary = Array.from(bytesOf(data), (byte) => String.fromCharCode(byte)).join("");
  return encoding === "base64" ? btoa(binary) : base64url.encode(data);
}

/**
 * Decodes only the one spelling that `encode` gives. A lenient decoder ignores spare bits and
 * stray characters, so a changed signature would still verify.
 */
export function decode(text: string, encoding: Encoding): Uint8Array | null {
  const bytes = NodeBuffer ? NodeBuffer.from(text, encoding) : portableDecode(text);
  return bytes && encode(bytes, encoding) === text ? bytes : null;
}

function portableDecode(text: string): Uint8Array | null {
  try {
    const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    return Uint8Array.from(binary, (character) => character.charCodeAt(0));
  } catch {
    return null;
  }
}

/** This takes longer the more bytes agree, so it is for public values only. */
export function equalBytes(a: Uint8Array, b: Uint8Array): boolean {
  return a.length === b.length && a.every((byte, index) => byte === b[index]);
}
