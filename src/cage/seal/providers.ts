/** The providers of models: where their keys are in the environment, and what the command gets instead. */
import { randomBytes } from "node:crypto";
import type { RunStarted } from "../../wire/runs.ts";
import { type Auth, KIND_DEFAULTS, MODEL_KINDS, type ModelKind } from "../../wire/services.ts";
import type { Environment } from "../git/run.ts";

interface Provider {
  /** The first of these that is set holds the key. The command gets its placeholder in the first. */
  keys: [string, ...string[]];
  /** The variable that holds the address of its API. */
  baseUrl: string;
}

export const PROVIDERS: Record<ModelKind, Provider> = {
  anthropic: {
    keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    baseUrl: "ANTHROPIC_BASE_URL",
  },
  openai: { keys: ["OPENAI_API_KEY", "CODEX_API_KEY"], baseUrl: "OPENAI_BASE_URL" },
  gemini: { keys: ["GEMINI_API_KEY", "GOOGLE_API_KEY"], baseUrl: "GOOGLE_GEMINI_BASE_URL" },
};

const KEY_VARIABLES = MODEL_KINDS.flatMap((kind) => PROVIDERS[kind].keys);

/** A shorter value is no real key, and could be a part of any text. */
export const SHORTEST_SECRET = 8;
/** Claude Code asks once about each key, and knows it by its last 20 characters. */
export const PLACEHOLDER_ENDING = "placeholder-for-cage";

export interface OwnService {
  kind: ModelKind;
  upstream: string;
  credential: string;
  auth?: Auth;
}

/** A service for each provider whose key is set. */
export function servicesIn(env: Environment): OwnService[] {
  return MODEL_KINDS.flatMap((kind): OwnService[] => {
    const { keys, baseUrl } = PROVIDERS[kind];
    const variable = keys.find((name) => env[name]?.trim()) ?? "";
    const credential = env[variable]?.trim();
    const upstream = env[baseUrl]?.trim() ? env[baseUrl] : (KIND_DEFAULTS[kind].upstream ?? "");
    const auth = variable === "ANTHROPIC_AUTH_TOKEN" ? "bearer" : undefined;
    return credential ? [{ kind, upstream, credential, auth }] : [];
  });
}

export function providerKeysIn(env: Environment): string[] {
  const values = KEY_VARIABLES.map((name) => env[name]?.trim() ?? "");
  return values.filter((value) => value.length >= SHORTEST_SECRET);
}

/** It is random because, without a seal, it is what keeps other users away from the relay. */
export function newPlaceholder(): string {
  return `${randomBytes(16).toString("hex")}-${PLACEHOLDER_ENDING}`;
}

/** The service that a provider's clients are pointed at: the one of that name, or else of that kind. */
export function serviceFor(
  { services }: RunStarted,
  kind: ModelKind,
): RunStarted["services"][number] | undefined {
  const paid = services.filter((one) => one.kind === kind && one.in_budget);
  return paid.find(({ name }) => name === kind) ?? paid[0];
}

/** OpenAI's clients expect the version in the base URL, unless upstream's already has it. */
export function baseUrlOf(run: RunStarted, kind: ModelKind, relay: string): string | undefined {
  const service = serviceFor(run, kind);
  if (!service) return undefined;
  const isVersioned = /\/v\d\w*(\/|$)/.test(new URL(service.upstream).pathname);
  return `${relay}/services/${service.name}${kind === "openai" && !isVersioned ? "/v1" : ""}`;
}

/** The environment with none of `keys` under any name, and each provider's clients led to the relay. */
export function withPlaceholders(
  env: Environment,
  run: RunStarted,
  { relay, placeholder, keys }: { relay: string; placeholder: string; keys: string[] },
): Environment {
  const blanked = (value: string): string =>
    keys.reduce((rest, key) => rest.replaceAll(key, placeholder), value);
  const kept = Object.entries(env)
    .filter(([name]) => !KEY_VARIABLES.includes(name))
    .map(([name, value = ""]) => [name, blanked(value)]);
  const given = MODEL_KINDS.flatMap((kind) => {
    const [url, { keys: variables, baseUrl }] = [baseUrlOf(run, kind, relay), PROVIDERS[kind]];
    return url
      ? [
          [variables[0], placeholder],
          [baseUrl, url],
        ]
      : [];
  });
  return Object.fromEntries([...kept, ...given]);
}
