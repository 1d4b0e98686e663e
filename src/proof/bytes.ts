import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";

type Encoding = "base64" | "base64url";

export function sha256Hex(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

export function encode(data: string | Uint8Array, encoding: Encoding): string {
  return Buffer.from(data).toString(encoding);
}

/**
 * Decodes only the one spelling that `encode` gives. A lenient decoder ignores spare bits and
 * stray characters, so a changed signature would still verify.
 */
export function decode(text: string, encoding: Encoding): Buffer | null {
  const bytes = Buffer.from(text, encoding);
  return bytes.toString(encoding) === text ? bytes : null;
}

export function equalBytes(a: Uint8Array, b: Uint8Array): boolean {
  return Buffer.compare(a, b) === 0;
}
