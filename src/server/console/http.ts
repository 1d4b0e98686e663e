/** The headers of every page, cookies, and reading a form. */
import { createHash } from "node:crypto";
import { getCookie, setCookie } from "hono/cookie";
import type { JSX } from "hono/jsx/jsx-runtime";
import * as v from "valibot";
import type { Gateway } from "../../gateway/gateway.ts";
import { ApiError, invalidField } from "../../wire/api-error.ts";
import { readBody } from "../../wire/body.ts";
import type { RequestContext } from "../context.ts";
import type { SignInSettings } from "./settings.ts";
import { STYLE } from "./style.ts";

/** One request to the console, by anyone. */
export interface PageRequest {
  context: RequestContext;
  gateway: Gateway;
  signIn: SignInSettings;
}

export type View = JSX.Element;

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": [
    "default-src 'none'",
    `style-src 'sha256-${createHash("sha256").update(STYLE).digest("base64")}'`,
    "img-src data:",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  // Under no-referrer, a browser posts its own forms with `Origin: null`.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
  "x-robots-tag": "noindex",
};

export function send(
  context: RequestContext,
  body: string | null,
  status: number,
  headers: Record<string, string>,
): Response {
  return context.newResponse(body, status as 200, { ...HEADERS, ...headers });
}

export function respond(context: RequestContext, view: View, status = 200): Response {
  const type = { "content-type": "text/html; charset=utf-8" };
  return send(context, `<!doctype html>${view}`, status, type);
}

export function redirect(context: RequestContext, location: string): Response {
  return send(context, null, 303, { location });
}

/** Whether the request was at fault, and not the gateway. */
export const isRefusal = (error: unknown): error is ApiError =>
  error instanceof ApiError && error.status < 500;

const isSecure = ({ url }: Gateway): boolean => url.startsWith("https:");

/** No other host, not even a sibling of this one, can set a cookie with the `__Host-` prefix. */
function cookieName(gateway: Gateway, name: string): string {
  return `${isSecure(gateway) ? "__Host-" : ""}gatehouse-${name}`;
}

export function readCookie({ context, gateway }: PageRequest, name: string): string | undefined {
  return getCookie(context, cookieName(gateway, name)) || undefined;
}

/** Lax, so that a link in a chat message arrives signed in. Without a value, removes the cookie. */
export function writeCookie(request: PageRequest, name: string, value = "", seconds = 0): void {
  const { context, gateway } = request;
  setCookie(context, cookieName(gateway, name), value, {
    path: "/",
    httpOnly: true,
    sameSite: "Lax",
    secure: isSecure(gateway),
    maxAge: seconds,
  });
}

export function checkOrigin({ context, gateway }: PageRequest): void {
  if (context.req.header("origin") === gateway.url) return;
  const message = `This form was not sent from ${gateway.url}, so nothing was done. Open the console there, or ask the operator to set GATEHOUSE_PUBLIC_URL to the address that you use.`;
  throw new ApiError("FORBIDDEN", message);
}

const forms = new WeakMap<Request, Promise<Record<string, string>>>();

async function parseForm(raw: Request): Promise<Record<string, string>> {
  const fields = new URLSearchParams(new TextDecoder().decode(await readBody(raw)));
  // Browsers send each line break as two characters, but count it as one against `maxlength`.
  return Object.fromEntries([...fields].map(([name, it]) => [name, it.replaceAll("\r\n", "\n")]));
}

/** It can be read again, so that a refusal can show what was typed. */
export function readForm({ context: { req } }: PageRequest): Promise<Record<string, string>> {
  const form = forms.get(req.raw) ?? parseForm(req.raw);
  forms.set(req.raw, form);
  return form;
}

/** The reason in a form that is being refused. Only for a request whose origin has been checked. */
export async function typedReason(request: PageRequest): Promise<string | undefined> {
  if (request.context.req.method !== "POST") return undefined;
  return readForm(request).then(
    ({ reason }) => reason,
    () => undefined,
  );
}

/** The page that was asked for. For a form, the page that it was on. */
export function pageOf({ context: { req } }: PageRequest): string {
  const { pathname, search } = new URL(req.url);
  return req.method === "POST" ? pathname.replace(/\/[^/]*$/, "") : pathname + search;
}

/** The names of the console's cookies that this browser has. */
export function cookieNames({ context, gateway }: PageRequest): string[] {
  const prefix = cookieName(gateway, "");
  return Object.keys(getCookie(context)).flatMap((name) =>
    name.startsWith(prefix) ? name.slice(prefix.length) : [],
  );
}

/** A field that was left empty counts as absent. */
export function parse<Schema extends v.GenericSchema>(
  schema: Schema,
  fields: Record<string, string | undefined>,
): v.InferOutput<Schema> {
  const filled = Object.entries(fields).filter(([, value]) => value?.trim());
  const trimmed = Object.fromEntries(filled.map(([name, value]) => [name, value?.trim()]));
  const { issues, output } = v.safeParse(schema, trimmed, { abortEarly: true });
  if (issues) throw invalidField(v.getDotPath(issues[0]) ?? "The form", issues[0].message);
  return output;
}
