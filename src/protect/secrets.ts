/** What an agent has no need to read. */
import { fold, isWithin } from "./paths.ts";

type Environment = Record<string, string | undefined>;

const SECRET_NAMES = new Set([".git-credentials", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"]);

/** Files and subtrees, relative to the home directory. */
export const HOME_CREDENTIALS = [
  ".ssh",
  ".aws",
  ".azure",
  ".gnupg",
  ".config/gcloud",
  ".config/gh/hosts.yml",
  ".kube/config",
  ".docker/config.json",
  ".netrc",
  ".npmrc",
  ".pypirc",
  ".git-credentials",
] as const;

/** Takes a folded file name. */
export function isEnvFile(name: string): boolean {
  return name === ".env" || (name.startsWith(".env.") && name !== ".env.example");
}

export function isSecretFile(path: string): boolean {
  const [name = "", parent] = fold(path).split("/").reverse();
  return isEnvFile(name) || SECRET_NAMES.has(name) || (parent === ".git" && name === "config");
}

/** The rule that forbids reading a path, if any. Both arguments are absolute and normalised. */
export function secretRule(
  path: string,
  home: string,
): "secret_file" | "home_credentials" | undefined {
  if (isSecretFile(path)) return "secret_file";
  const base = home.replace(/\/$/, "");
  const isStore = HOME_CREDENTIALS.some((store) => isWithin(fold(path), fold(`${base}/${store}`)));
  return isStore ? "home_credentials" : undefined;
}

const CREDENTIAL_NAME =
  /TOKEN(?!S|IZER)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|DSN|JWT|COOKIE|WEBHOOK)(_|$)|_PWD$/i;
const CREDENTIAL_VALUE = /:\/\/[^/@\s:]*:[^/@\s]+@|-----BEGIN [A-Z ]*PRIVATE KEY/;

/** A guess from the name, or from a value that is a private key or a URL with a password. */
export function isCredentialVariable(name: string, value: string): boolean {
  // Git refuses to start if one of its numbered settings is missing.
  if (/^GIT_CONFIG_(KEY|VALUE)_\d+$/.test(name)) return false;
  return CREDENTIAL_NAME.test(name) || CREDENTIAL_VALUE.test(value);
}

/** Whether a variable is one of Gatehouse's settings, or holds one of its keys under another name. */
export function isOwnVariable(name: string, value = ""): boolean {
  return (
    /^(GATEHOUSE_|ATRIB_PRIVATE_KEY$|LIBSQL_AUTH_TOKEN$)/.test(name) ||
    /aps_live_[\da-f]{64}/.test(value)
  );
}

/** The environment for a program that Gatehouse gates, and that must not speak for itself. */
export function withoutOwnVariables(own: Environment): Environment {
  const kept = Object.entries(own).filter(([name, value]) => !isOwnVariable(name, value));
  return Object.fromEntries(kept);
}
