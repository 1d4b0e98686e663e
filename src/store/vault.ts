/** Seals stored secrets under the master secret, as compact JWEs. */
import { hkdfSync } from "node:crypto";
import { compactDecrypt } from "jose/jwe/compact/decrypt";
import { CompactEncrypt } from "jose/jwe/compact/encrypt";
import { GatehouseError } from "../wire/errors.ts";
import { LIMITS } from "../wire/limits.ts";

export class Vault {
  readonly #secret: string;

  constructor(secret: string) {
    if (secret.length < LIMITS.secretLength) {
      throw new GatehouseError(
        "SECRET_TOO_SHORT",
        `GATEHOUSE_SECRET must be at least ${LIMITS.secretLength} characters. Make one with: openssl rand -hex 32`,
      );
    }
    this.#secret = secret;
  }

  /** A key for one purpose only, so that a secret moved to another row no longer opens. */
  derive(purpose: string): Uint8Array {
    return new Uint8Array(hkdfSync("sha256", this.#secret, "gatehouse", purpose, 32));
  }

  seal(purpose: string, text: string): Promise<string> {
    return new CompactEncrypt(new TextEncoder().encode(text))
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .encrypt(this.derive(purpose));
  }

  async open(purpose: string, sealed: string): Promise<string> {
    try {
      const { plaintext } = await compactDecrypt(sealed, this.derive(purpose), {
        keyManagementAlgorithms: ["dir"],
        contentEncryptionAlgorithms: ["A256GCM"],
      });
      return new TextDecoder().decode(plaintext);
    } catch {
      throw new GatehouseError(
        "SECRET_MISMATCH",
        "The master secret does not open this database's keys. Set GATEHOUSE_SECRET to the secret that it was created with, or put its secret file back.",
      );
    }
  }
}
