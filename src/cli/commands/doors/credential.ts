/** A resource's credential comes from standard input, since other users can read a command line. */
import { createPrivateKey } from "node:crypto";
import { type Command, InvalidArgumentError } from "commander";
import { GatehouseError } from "../../../base/errors.ts";
import { GITHUB_APP, GITHUB_APP_IDS } from "../../../wire/forges.ts";
import { LIMITS } from "../../../wire/limits.ts";
import { readText } from "../../kit/read-file.ts";

export function withGithubApp(command: Command): Command {
  const help = "standard input is this GitHub App's private key, from which tokens are made";
  return command.option("--github-app <app:installation>", help, (ids) => {
    if (GITHUB_APP_IDS.test(ids.trim())) return ids.trim();
    throw new InvalidArgumentError("Give the app's id and its installation's, as in 12345:67890.");
  });
}

/** A GitHub App's credential as the API takes it; or undefined if `pem` is no private key. */
export function appCredential(ids: string, pem: string): string | undefined {
  try {
    const key = createPrivateKey(pem.trim()).export({ type: "pkcs8", format: "der" });
    return `${GITHUB_APP}${ids}:${key.toString("base64")}`;
  } catch {
    return undefined;
  }
}

function asAppCredential(ids: string, pem: string): string {
  const credential = appCredential(ids, pem);
  if (credential) return credential;
  const message =
    "Standard input is not a private key. Give the app's .pem file. Nothing was changed.";
  throw new GatehouseError("INVALID_REQUEST", message);
}

/** `name` is the word for the credential in the prompt and in errors. */
export async function readCredential(name: "key" | "token", githubApp?: string): Promise<string> {
  if (process.stdin.isTTY)
    process.stderr.write(`Paste the ${name}, then press Enter and Ctrl-D.\n`);
  const text = await readText("-", 2 * LIMITS.credentialLength);
  if (text.trim()) return githubApp ? asAppCredential(githubApp, text) : text;
  const message = `Standard input gave no ${name}, and nothing was changed. If none is needed, pass --no-credential.`;
  throw new GatehouseError("MISSING_FIELDS", message);
}
