/** Why the broker turns a request away, in a form that either git or a program can be shown. */

import { printable } from "../../base/text.ts";
import { GitError, type GitErrorCode } from "../../git/errors.ts";
import { unwrapped } from "../../store/database.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { Answer } from "../../wire/decisions.ts";

export interface Explanation {
  code: string;
  status: number;
  lines: string[];
  /** What git prints beside a ref. By default, the code in words. */
  reasonFor?: (ref: string) => string;
  /** Further fields for the JSON form. */
  details?: Record<string, unknown>;
}

export class Rejection extends Error {
  readonly explanation: Explanation;

  constructor(explanation: Explanation) {
    super(explanation.lines.join("\n"));
    this.explanation = explanation;
  }
}

export function rejection(code: string, status: number, ...lines: string[]): Rejection {
  return new Rejection({ code, status, lines });
}

/** The gateway's decision, with a line for each violation, and then `more`. */
export function denial(
  { code: decision, reason, violations = [], evaluation_id }: Answer,
  more: string[],
  reasonFor?: Explanation["reasonFor"],
): Rejection {
  const isPlain = reason.startsWith("Denied: ");
  const reasons = isPlain ? violations.map((text) => `Denied: ${text}`) : [reason];
  const lines = [...reasons, ...more, `Decision ${evaluation_id}`];
  const code = decision === "FROZEN" ? decision : "DENIED";
  const details = { requestId: evaluation_id, decision };
  return new Rejection({ code, status: 403, lines, reasonFor, details });
}

const STATUS: Record<GitErrorCode, number> = {
  INVALID_PROTOCOL: 400,
  INVALID_REF: 400,
  INVALID_PACK: 400,
  INVALID_OBJECT: 400,
  SIGNED_PUSH: 400,
  MISSING_OBJECT: 400,
  UNREACHABLE_OBJECT: 403,
  STALE_REF: 409,
  PUSH_TOO_LARGE: 413,
  UPSTREAM_FAILED: 502,
};

/** Turns any error into what the agent may be shown. Causes that it may not see go to `log`. */
export function explanationOf(thrown: unknown, log: (cause: unknown) => void): Explanation {
  const error = unwrapped(thrown);
  if (error instanceof Rejection) return error.explanation;
  if (error instanceof GitError) {
    return { code: error.code, status: STATUS[error.code], lines: [error.message] };
  }
  if (error instanceof ApiError) {
    if (error.cause) log(error.cause);
    const { code, status, message, details } = error;
    return { code, status, lines: [message], details };
  }
  log(error);
  const lines = ["The gateway failed, and permitted nothing. Its log has the cause."];
  return { code: "INTERNAL_ERROR", status: 500, lines };
}

/** Git shows the body of a refused GET if it is plain text, and that of a POST never. */
export function refuseOverHttp(
  { code, status, lines, details }: Explanation,
  asText: boolean,
): Response {
  const headers = new Headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
  headers.set("content-type", asText ? "text/plain; charset=utf-8" : "application/json");
  if (status === 401) headers.set("www-authenticate", 'Basic realm="Gatehouse"');
  if (status === 429 || status === 503) headers.set("retry-after", `${details?.retry_after ?? 1}`);
  const message = lines.map(printable).join("\n");
  const body = asText ? message : JSON.stringify({ error: message, code, message, ...details });
  return new Response(`${body}\n`, { status, headers });
}
