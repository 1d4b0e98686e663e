/** What the operator configures. Each runtime reads it from its own kind of environment. */

import { badSetting, messageOf } from "../base/errors.ts";
import { isoTime } from "../base/time.ts";
import { DEFAULT_ALLOWED_HOSTS } from "../gateway/resources/outbound.ts";
import { LIMITS } from "../wire/limits.ts";
import { readSignIn, type SignInSettings } from "./console/settings.ts";

export type Environment = Record<string, string | undefined>;
export type LogLine = Record<string, unknown>;

/** How many a minute: denials for one agent key, and the others from one address. */
const RATE_LIMITS = { signup: 300, verify: 600, failures: 300, denials: 300 };

type RateLimit = keyof typeof RATE_LIMITS;

export interface ServerOptions {
  operatorToken?: string;
  /** Where people and Slack reach the gateway, without a final slash. */
  publicUrl?: string;
  allowedHosts: string[];
  signIn: SignInSettings;
  /** The master secret that is to replace the current one. */
  nextSecret?: string;
  rateLimits: Record<RateLimit, number>;
  /** The header in which the operator's own proxy names the client. */
  addressHeader?: string;
  /** Whether the server listens on a loopback address only. */
  isLoopback: boolean;
  /** Takes a line for each request. Absent, requests are not logged. */
  logRequest?: (line: LogLine) => void;
  logError(route: string, cause: unknown): void;
}

function readPublicUrl(text: string | undefined): string | undefined {
  if (!text) return undefined;
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    throw badSetting("GATEHOUSE_PUBLIC_URL must be an origin, such as https://gate.example.com");
  }
  return url.origin;
}

/** No rate limit slows a guesser, since a right token is never refused. Its length must. */
function readOperatorToken(text: string | undefined, isReachable: boolean): string | undefined {
  const token = text?.trim() || undefined;
  if (!token || token.length >= LIMITS.secretLength || !isReachable) return token;
  throw badSetting(
    `GATEHOUSE_OPERATOR_TOKEN must have at least ${LIMITS.secretLength} characters where others can reach the gateway. Make one with: openssl rand -hex 32`,
  );
}

function readAllowedHosts(text: string | undefined): string[] {
  if (!text) return DEFAULT_ALLOWED_HOSTS;
  const hosts = text
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if (hosts.every((host) => /^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/.test(host))) return hosts;
  throw badSetting("GATEHOUSE_ALLOW_HOSTS must list HOST or HOST:PORT, separated by commas");
}

function readRateLimits(text = ""): Record<RateLimit, number> {
  const limits = { ...RATE_LIMITS };
  for (const item of text.toLowerCase().split(",")) {
    if (!item.trim()) continue;
    const [, name = "", value] = /^\s*(\w+)\s*=\s*([1-9]\d{0,8}|off)\s*$/.exec(item) ?? [];
    if (!Object.hasOwn(limits, name)) {
      throw badSetting(
        "GATEHOUSE_RATE_LIMITS must look like signup=300,verify=off,denials=300: how many a minute, or off",
      );
    }
    limits[name as RateLimit] = value === "off" ? Number.POSITIVE_INFINITY : Number(value);
  }
  return limits;
}

function readAddressHeader(text = ""): string | undefined {
  const name = text.trim().toLowerCase();
  if (/^[\w-]*$/.test(name) && name !== "forwarded") return name || undefined;
  throw badSetting(
    "GATEHOUSE_ADDRESS_HEADER must name a header that holds bare addresses, such as X-Forwarded-For",
  );
}

export function readOptions(
  environment: Environment,
  isLoopback: boolean,
  log: (line: LogLine) => void,
): ServerOptions {
  const level = environment.GATEHOUSE_LOG || "requests";
  if (level !== "requests" && level !== "errors") {
    throw badSetting("GATEHOUSE_LOG must be requests or errors");
  }
  const publicUrl = readPublicUrl(environment.GATEHOUSE_PUBLIC_URL);
  const addressHeader = readAddressHeader(environment.GATEHOUSE_ADDRESS_HEADER);
  const isReachable = !isLoopback || Boolean(publicUrl ?? addressHeader);
  return {
    operatorToken: readOperatorToken(environment.GATEHOUSE_OPERATOR_TOKEN, isReachable),
    publicUrl,
    allowedHosts: readAllowedHosts(environment.GATEHOUSE_ALLOW_HOSTS),
    signIn: readSignIn(environment),
    nextSecret: environment.GATEHOUSE_NEXT_SECRET?.trim() || undefined,
    rateLimits: readRateLimits(environment.GATEHOUSE_RATE_LIMITS),
    addressHeader,
    isLoopback,
    logRequest: level === "requests" ? log : undefined,
    logError: (route, cause) => log({ time: isoTime(Date.now()), route, error: messageOf(cause) }),
  };
}
