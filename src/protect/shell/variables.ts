/** A shell's variables, and which of them hold secrets. A secret's value is never used as text. */
import { isCredentialVariable } from "../secrets.ts";
import { type Machine, type Secret, type State, UNKNOWN, type Value } from "./model.ts";

export const plainValue = (...items: string[]): Value => ({ items, secrets: [] });

/** Such a variable says where a credential is, or how it is used, and does not hold one. */
const ABOUT_A_CREDENTIAL =
  /_(SOCK|FILE|PATH|DIR|NAME|ID|TYPE|MODE|HOST|DOMAIN|PROVIDER|ENABLED|TTL|EXPIRY|LIMIT|COUNT)$|(^|_)(PUBLIC|PUBLISHABLE|CACHE)_|(^|_)AUTH_(\w+_)?UR[LI]$/i;

export function isSecretVariable(name: string, value: string | undefined): boolean {
  // A hook may be given fewer variables than the agent's shell, so one that is unset still counts.
  if (value === undefined && name !== name.toUpperCase()) return false;
  if (value === undefined && /^(DATABASE|DB|POSTGRES|MYSQL|MONGO(DB)?|REDIS)_UR[LI]$/.test(name))
    return true;
  if (isCredentialVariable("", value ?? "")) return true;
  if (value !== undefined && /^(|true|false|\d{1,5}|\/[\w./-]*\.\w+)$/.test(value)) return false;
  return isCredentialVariable(name, "") && !ABOUT_A_CREDENTIAL.test(name);
}

/** Undefined if the variable is not set, as far as can be told. */
export function lookUp(name: string, state: State, machine: Machine): Value | undefined {
  const own = state.variables[name];
  if (own) return own;
  if (name === "PWD") return plainValue(state.cwd);
  if (name === "OLDPWD") return plainValue(state.previousCwd);
  if (name === "HOME") return plainValue(machine.home);
  if (!state.inheritsVariables) return undefined;
  const value = Object.hasOwn(machine.variables, name) ? machine.variables[name] : undefined;
  if (isSecretVariable(name, value)) {
    return { items: [UNKNOWN], secrets: [{ kind: "variable", name }] };
  }
  return value === undefined ? undefined : plainValue(value);
}

/** The secrets that a listing of all variables would print. */
export function secretsInEnvironment(state: State, machine: Machine): Secret[] {
  const secrets: Secret[] = [];
  const add = (name: string, value: string): void =>
    void secrets.push({ kind: "variable", name, lines: [`${name}=${value}`] });
  for (const name in state.variables) {
    machine.spend(0.1);
    if (state.variables[name]?.secrets[0]) add(name, "");
  }
  for (const [name, value] of state.inheritsVariables ? Object.entries(machine.variables) : []) {
    if (value && !state.variables[name] && isSecretVariable(name, value)) add(name, value);
  }
  return secrets;
}

const SETTING = /^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*["']?([^"'\r\n]*)/gm;

export function settingsIn(text: string): [name: string, value: string][] {
  return [...text.matchAll(SETTING)].map(([, name = "", value = ""]) => [name, value]);
}

/** Sets the variables of a file such as `.env`, as `source` does. That alone reveals nothing. */
export function loadVariables(path: string, state: State, machine: Machine): void {
  for (const [name, value] of settingsIn(machine.read(path) ?? "")) {
    const secrets: Secret[] = isSecretVariable(name, value) ? [{ kind: "variable", name }] : [];
    state.variables[name] = { items: [UNKNOWN], secrets };
  }
}

const HARMLESS_LINE =
  /^\s*($|#[^=]*$|-----|[\w .]+=\s*(""|''|true|false)?\s*$|(export )?(\w+_)?(PORT|HOST|ENV|DEBUG|LEVEL|TZ|LANG)=[\w.-]*\s*$)/;

/** The lines of a secret file that a search must not print. */
export function revealingLines(path: string, machine: Machine): string[] {
  const lines = (machine.read(path) ?? "").split("\n");
  if (!path.endsWith(".git/config")) return lines.filter((line) => !HARMLESS_LINE.test(line));
  // Nearly every search from a repository's root passes this file, and it rarely holds a credential.
  return lines.filter((line) => /https?:\/\/[^/@\s]+@|extraheader|password|token/i.test(line));
}
