/** A call's body: its bytes once decompressed, and what rules can read of them. */
import { Buffer } from "node:buffer";
import { brotliDecompressSync, gunzipSync, inflateSync, zstdDecompressSync } from "node:zlib";
import { ApiError } from "../../wire/api-error.ts";
import {
  findJsonFault,
  hasLongInteger,
  isObject,
  keepLongIntegers,
  mayHoldLongInteger,
  parseJson,
  repeatsName,
} from "../../wire/json.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { ServiceRequest } from "./call.ts";
import { readFields } from "./path.ts";

type Decode = (bytes: Uint8Array, options: { maxOutputLength: number }) => Uint8Array;

const DECOMPRESS = new Map<string, Decode>([
  ["gzip", gunzipSync],
  ["deflate", inflateSync],
  ["br", brotliDecompressSync],
  ["zstd", zstdDecompressSync],
]);

/** Upstream gets these bytes and not the compressed ones, which it might decode differently. */
export function decompress(bytes: Uint8Array, headers: Headers, limit: number): Uint8Array {
  const encoding = headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding === "identity" || bytes.length === 0) return bytes;
  const decode = DECOMPRESS.get(encoding);
  if (!decode) {
    const message = `Send the body as it is, or with one of: ${[...DECOMPRESS.keys()].join(", ")}.`;
    throw new ApiError("ENCODING_UNSUPPORTED", message);
  }
  try {
    return decode(bytes, { maxOutputLength: limit });
  } catch (error) {
    if (error instanceof RangeError) {
      throw new ApiError("BODY_TOO_LARGE", `Decompressed, the body is over ${limit} bytes.`);
    }
    throw new ApiError("INVALID_REQUEST", `The body is not valid ${encoding}. Compress it again.`);
  }
}

const UTF8 = new TextDecoder("utf-8", { fatal: true });

export function textOf(bytes: Uint8Array): string | undefined {
  try {
    return UTF8.decode(bytes);
  } catch {
    return undefined;
  }
}

/** `doubt` says why rules cannot read the body. It reaches the ledger, so it quotes nothing. */
export type Reading = { value: unknown; doubt?: undefined } | { value?: undefined; doubt: string };

export const foldCase = (name: string): string => name.toUpperCase().toLowerCase();

/** Go's decoder, among others, takes `Amount` for `amount`, and keeps the last. */
export function hasLookalikeFields(value: unknown): boolean {
  const names = isObject(value) ? Object.keys(value) : [];
  return new Set(names.map(foldCase)).size < names.length;
}

function hasLookalikeNames(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return hasLookalikeFields(value) || Object.values(value).some(hasLookalikeNames);
}

/** An integer over 2^53 becomes its digits, since a number would be rounded. */
function asDigits(name: string, value: unknown, context: { source?: string } = {}): unknown {
  const isLong =
    typeof value === "number" && hasLongInteger(keepLongIntegers(name, value, context));
  return isLong ? context.source : value;
}

function readJson(text: string): Reading {
  const value = parseJson(text);
  if (value === undefined) return { doubt: "the body is not valid JSON" };
  const fault = findJsonFault(value);
  if (fault) return { doubt: `the body ${fault}` };
  if (repeatsName(text, value) || hasLookalikeNames(value)) {
    return { doubt: "the body gives one name twice" };
  }
  return { value: mayHoldLongInteger(text) ? JSON.parse(text, asDigits) : value };
}

function readForm(text: string): Reading {
  // curl labels JSON as a form unless told otherwise, and many servers then read it as JSON.
  if (/^\s*[{[<]/.test(text)) return { doubt: "the body is labelled as a form, and is none" };
  // Some servers split a form at a semicolon too.
  const value = text.includes(";") ? undefined : readFields(text);
  return value ? { value } : { doubt: "the form has a bare ; or a % that does not encode UTF-8" };
}

const ONE_TYPE = /^([\w.+/-]+)\s*(?:;\s*charset="?(?:utf-?8|us-ascii)"?)?\s*;?$/i;

export function readForRules(bytes: Uint8Array, headers: Headers): Reading {
  if (bytes.length === 0) return { value: {} };
  if (bytes.length > LIMITS.bodyBytes) {
    return { doubt: `the body is over ${LIMITS.bodyBytes} bytes` };
  }
  const type = ONE_TYPE.exec(headers.get("content-type") ?? "")?.[1]?.toLowerCase() ?? "";
  const isJson = /^application\/([\w.-]+\+)?json$/.test(type);
  const text = textOf(bytes);
  if (text !== undefined && isJson) return readJson(text);
  if (text !== undefined && type === "application/x-www-form-urlencoded") return readForm(text);
  return { doubt: "the body is neither JSON nor a form, in UTF-8" };
}

/** For an API that reads a body as JSON whatever its label. */
export function readAsJson(bytes: Uint8Array): Reading {
  return readForRules(bytes, new Headers({ "content-type": "application/json" }));
}

/**
 * For a body that was read as JSON. Under another label, upstream could find other fields in the
 * same bytes.
 */
export function labelledAsJson(request: ServiceRequest): ServiceRequest {
  const headers = new Headers(request.headers);
  headers.set("content-type", "application/json");
  return { ...request, headers };
}

const METHOD_FIELD = /(^|[&;])(_|%5f)method=|name="?_method\b|"_method"\s*:/i;

/** Whether the bytes hold a `_method` field, as a form, a multipart form or JSON would spell it. */
export function hasMethodField(bytes: Uint8Array): boolean {
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return METHOD_FIELD.test(body.toString("latin1"));
}
