/** The one way to call an address that a tenant supplied. */
import { ApiError } from "../../wire/api-error.ts";
import { VERSION } from "../../wire/version.ts";
import type { Gateway } from "../gateway.ts";

export const DEFAULT_ALLOWED_HOSTS = [
  "slack.com",
  "hooks.slack.com",
  "github.com",
  "api.github.com",
  "token.actions.githubusercontent.com",
  "gitlab.com",
  "api.anthropic.com",
  "api.openai.com",
  "generativelanguage.googleapis.com",
];

export const USER_AGENT = `gatehouse/${VERSION}`;

export function isLoopbackName(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/.test(hostname);
}

/** `field` names the address in a refusal, which quotes only its host: the rest may be a secret. */
export function allowedUrl({ allowedHosts }: Gateway, address: string, field: string): URL {
  const refuse = (problem: string): ApiError =>
    new ApiError("HOST_NOT_ALLOWED", `${field} ${problem}`, { field });
  const url = URL.parse(address);
  const isPlainLoopback = url?.protocol === "http:" && isLoopbackName(url.hostname);
  if (!url || (url.protocol !== "https:" && !isPlainLoopback)) throw refuse("must be an https URL");
  if (url.username || url.password) throw refuse("must not hold a user name or a password");
  const withPort = `${url.hostname}:${url.port || (isPlainLoopback ? 80 : 443)}`;
  if (allowedHosts.includes(url.hostname) || allowedHosts.includes(withPort)) return url;
  throw refuse(`is on ${url.host}. Ask the gateway's operator to add it to GATEHOUSE_ALLOW_HOSTS.`);
}

/** Checks the address each time, since the operator's list can shrink. It follows no redirect. */
export async function callOut(
  gateway: Gateway,
  address: string,
  field: string,
  init: RequestInit & { signal: AbortSignal },
): Promise<Response> {
  return fetch(allowedUrl(gateway, address, field), { ...init, redirect: "manual" });
}
