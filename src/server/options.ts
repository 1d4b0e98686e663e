/** What the operator configures. Each runtime reads it from its own kind of environment. */
import { DEFAULT_ALLOWED_HOSTS } from "../gateway/outbound.ts";
import { GatehouseError } from "../wire/errors.ts";
import { readSignIn, type SignInSettings } from "./console/settings.ts";

export type Environment = Record<string, string | undefined>;
export type LogLine = Record<string, unknown>;

export interface ServerOptions {
  operatorToken?: string;
  /** Where people and Slack reach the gateway, without a final slash. */
  publicUrl?: string;
  allowedHosts: string[];
  signIn: SignInSettings;
  /** Whether the server listens on a loopback address only. */
  isLoopback: boolean;
  /** Takes a line for each request. Absent, requests are not logged. */
  logRequest?: (line: LogLine) => void;
  logError: (line: LogLine) => void;
}

export function badSetting(message: string): GatehouseError {
  return new GatehouseError("SETTING_INVALID", message);
}

function readPublicUrl(text: string | undefined): string | undefined {
  if (!text) return undefined;
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    throw badSetting("GATEHOUSE_PUBLIC_URL must be an origin, such as https://gate.example.com");
  }
  return url.origin;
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

export function readOptions(
  environment: Environment,
  isLoopback: boolean,
  log: (line: LogLine) => void,
): ServerOptions {
  const level = environment.GATEHOUSE_LOG || "requests";
  if (level !== "requests" && level !== "errors") {
    throw badSetting("GATEHOUSE_LOG must be requests or errors");
  }
  return {
    operatorToken: environment.GATEHOUSE_OPERATOR_TOKEN?.trim() || undefined,
    publicUrl: readPublicUrl(environment.GATEHOUSE_PUBLIC_URL),
    allowedHosts: readAllowedHosts(environment.GATEHOUSE_ALLOW_HOSTS),
    signIn: readSignIn(environment),
    isLoopback,
    logRequest: level === "requests" ? log : undefined,
    logError: log,
  };
}
