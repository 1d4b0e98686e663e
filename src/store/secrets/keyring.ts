/**
 * The gateway's signing keys. The newest one signs, and every public key stays published so that
 * old receipts verify.
 */
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { encode } from "../../proof/bytes.ts";
import type { Signer } from "../../proof/keys.ts";
import { createSigner, type PrivateSigner } from "../../proof/signer.ts";
import type { Rows, Statement } from "../database.ts";
import type { Vault } from "./vault.ts";

export const SELECT_SIGNING_KEY: Statement = {
  sql: "SELECT kid, sealed_seed, generation FROM signing_keys ORDER BY generation DESC LIMIT 1",
};

export const signingKeyPurpose = (kid: string): string => `signing-key:${kid}`;

export class Keyring {
  readonly #vault: Vault;
  #newest: (Signer & PrivateSigner) | undefined;

  constructor(vault: Vault) {
    this.#vault = vault;
  }

  /** Unseals the key that `SELECT_SIGNING_KEY` found. */
  async open(rows: Rows): Promise<Signer & PrivateSigner> {
    const [kid, sealed] = rows[0] as [string, string];
    if (this.#newest?.kid === kid) return this.#newest;
    const seed = await this.#vault.open(signingKeyPurpose(kid), sealed);
    this.#newest = createSigner(kid, Buffer.from(seed, "hex"));
    return this.#newest;
  }

  /**
   * Statements that add a key and erase the private half of those before it. If another instance
   * adds that generation first, its key stands.
   */
  add(generation: number, now: number): Statement[] {
    const [kid, seed] = [`gateway-v${generation}`, randomBytes(32)];
    const publicKey = encode(createSigner(kid, seed).publicKey, "base64url");
    const sealed = this.#vault.seal(signingKeyPurpose(kid), seed.toString("hex"));
    return [
      {
        sql: `INSERT OR IGNORE INTO signing_keys (generation, kid, public_key, sealed_seed, created_at)
          VALUES (?, ?, ?, ?, ?)`,
        args: [generation, kid, publicKey, sealed, now],
      },
      {
        sql: "UPDATE signing_keys SET sealed_seed = NULL WHERE generation < ?",
        args: [generation],
      },
    ];
  }
}
