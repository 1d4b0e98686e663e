/** Seals stored secrets under the master secret, as compact JWEs. */
import { Buffer } from "node:buffer";
import { createCipheriv, hkdfSync, randomBytes } from "node:crypto";
import { compactDecrypt } from "jose/jwe/compact/decrypt";
import { GatehouseError } from "../../base/errors.ts";
import { LIMITS } from "../../wire/limits.ts";

const HEADER = { alg: "dir", enc: "A256GCM" };
const ENCODED_HEADER = Buffer.from(JSON.stringify(HEADER)).toString("base64url");

function checked(name: string, secret: string): string {
  if (secret.length >= LIMITS.secretLength) return secret;
  throw new GatehouseError(
    "SECRET_TOO_SHORT",
    `${name} must be at least ${LIMITS.secretLength} characters. Make one with: openssl rand -hex 32`,
  );
}

function derive(secret: string, purpose: string): Uint8Array {
  return new Uint8Array(hkdfSync("sha256", secret, "gatehouse", purpose, 32));
}

export class Vault {
  /** New values are sealed with the first secret. Opening tries each in turn. */
  readonly #secrets: [string, ...string[]];

  /** `next` is given while the master secret is being replaced. */
  constructor(secret: string, next?: string) {
    this.#secrets = [checked("GATEHOUSE_SECRET", secret)];
    if (next && next !== secret) this.#secrets.unshift(checked("GATEHOUSE_NEXT_SECRET", next));
  }

  get isRotating(): boolean {
    return this.#secrets.length > 1;
  }

  /**
   * Derives a key for one purpose. A sealed value that is copied to a row with another purpose
   * therefore does not open.
   */
  derive(purpose: string): Uint8Array {
    return derive(this.#secrets[0], purpose);
  }

  /** jose opens what this seals. It does not seal too, since a transaction cannot wait for it. */
  seal(purpose: string, text: string): string {
    const iv = randomBytes(12);
    const cipher = createCipheriv("aes-256-gcm", this.derive(purpose), iv);
    cipher.setAAD(Buffer.from(ENCODED_HEADER));
    const sealed = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    const parts = [iv, sealed, cipher.getAuthTag()].map((part) => part.toString("base64url"));
    return [ENCODED_HEADER, "", ...parts].join(".");
  }

  async open(purpose: string, sealed: string): Promise<string> {
    for (const secret of this.#secrets) {
      const opened = await compactDecrypt(sealed, derive(secret, purpose), {
        keyManagementAlgorithms: ["dir"],
        contentEncryptionAlgorithms: ["A256GCM"],
      }).catch(() => null);
      if (opened) return new TextDecoder().decode(opened.plaintext);
    }
    throw new GatehouseError(
      "SECRET_MISMATCH",
      "The master secret does not open this database's keys. Set GATEHOUSE_SECRET to the secret that it was created with or last rotated to, or put its secret file back.",
    );
  }
}
