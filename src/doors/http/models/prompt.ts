/** Reads a model's request, and measures its prompt without a tokenizer. */
import { ApiError } from "../../../wire/api-error.ts";
import {
  isObject,
  keepLongIntegers,
  mayHoldLongInteger,
  parseJson,
  repeatsName,
} from "../../../wire/json.ts";
import { hasLookalikeFields, textOf } from "../body.ts";
import type { Json } from "../json.ts";
import type { Caching } from "./prices.ts";

const DEEPEST = 256;
/**
 * No provider counts an image as more. A long document or audio can be more, and is settled as an
 * overrun.
 */
const TOKENS_OF_MEDIA = 5000;
/** Prose has about four bytes to a token, and code a little over three. */
const BYTES_OF_A_TOKEN = 3;
/** No model takes a prompt of more tokens. */
const LONGEST_PROMPT = 2_000_000;

export interface Prompt {
  body: Json;
  /** An upper bound, since no token is shorter than a byte. */
  mostTokens: number;
  likelyTokens: number;
  /** The dearest caching that the request asks for. */
  caching: Caching;
}

function invalid(problem: string): ApiError {
  return new ApiError("INVALID_JSON", `The body ${problem}, so the call cannot be metered.`);
}

/** The fields that hold a data URL. The same characters in a message's text are billed as text. */
const URL_FIELDS = ["url", "image_url", "file_data"];

function isMedia(name: string, text: string): boolean {
  if (text.length < 1000) return false;
  const start = text.slice(0, 1000);
  if (name === "data") return /^[\w+/-]+$/.test(start);
  return URL_FIELDS.includes(name) && /^data:[\w/.+-]+;base64,/.test(start);
}

export function readPrompt(bytes: Uint8Array): Prompt {
  const text = textOf(bytes) ?? "";
  const parsed = parseJson(text);
  if (!isObject(parsed)) throw invalid("is not a JSON object in UTF-8");

  const media = { count: 0, bytes: 0 };
  let caching: Caching = "none";
  const visit = (value: unknown, name: string, depth: number): void => {
    if (typeof value === "string" && isMedia(name, value)) {
      media.count++;
      media.bytes += value.length;
    }
    if (typeof value !== "object" || value === null) return;
    if (depth > DEEPEST) throw invalid(`is nested more than ${DEEPEST} levels deep`);
    if (name === "cache_control" && caching !== "hour") {
      caching = (value as Json).ttl === "1h" ? "hour" : "default";
    }
    for (const key in value) visit((value as Json)[key], key, depth + 1);
  };
  visit(parsed, "", 0);
  // Deeper names are a tool's own, which may well differ only in case.
  const isAmbiguous = [parsed, parsed.stream_options].some(hasLookalikeFields);
  if (isAmbiguous || repeatsName(text, parsed)) throw invalid("gives one name twice");

  const likely = (bytes.length - media.bytes) / BYTES_OF_A_TOKEN + media.count * TOKENS_OF_MEDIA;
  const likelyTokens = Math.min(Math.ceil(likely), LONGEST_PROMPT);
  return {
    // The body may be written out again, and a seed of 64 bits must survive that.
    body: mayHoldLongInteger(text) ? JSON.parse(text, keepLongIntegers) : parsed,
    mostTokens: Math.min(Math.max(bytes.length, likelyTokens), LONGEST_PROMPT),
    likelyTokens,
    caching,
  };
}
