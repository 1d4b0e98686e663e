/** One signed record, of any kind. */
import { encode } from "../proof/bytes.ts";
import { canonicalize } from "../proof/canonical.ts";
import type { Signer } from "../proof/keys.ts";
import { type Commitments, DEFAULT_ACTION_GATE_SERVER_URL } from "./format.ts";
import { hashCanonical, hashText } from "./json.ts";
import { isSignedBy } from "./keys.ts";
import type { ActionRecord } from "./types.ts";

const SPEC_VERSION = "atrib/1.0";
const CLOCK_SKEW_MS = 5 * 60_000;

/** Who signs, and where and when the record stands. */
export interface Origin {
  signer: Signer;
  contextId: string;
  serverUrl: string | undefined;
  timestampMs: number;
  chainRoot: string;
}

export function signRecord(
  commitments: Commitments,
  informedBy: readonly string[],
  { signer, contextId, serverUrl = DEFAULT_ACTION_GATE_SERVER_URL, timestampMs, chainRoot }: Origin,
): ActionRecord {
  const unsigned = {
    spec_version: SPEC_VERSION,
    content_id: hashText(`${normalizeUrl(serverUrl)}:${commitments.tool_name}`),
    creator_key: signer.kid,
    chain_root: chainRoot,
    context_id: contextId,
    timestamp: timestampMs,
    ...commitments,
    ...(informedBy.length > 0 && { informed_by: [...informedBy] }),
  };
  return { ...unsigned, signature: encode(signer.sign(canonicalize(unsigned)), "base64url") };
}

function normalizeUrl(text: string): string {
  if (!URL.canParse(text)) return text.toLowerCase();
  const { protocol, host, pathname } = new URL(text);
  return `${protocol}//${host}${pathname}`.replace(/\/$/, "");
}

/** The hash by which other records refer to this one. It covers the signature. */
export function recordHashFor(record: ActionRecord): string {
  return hashCanonical(record);
}

export function isContextId(value: unknown): boolean {
  return typeof value === "string" && /^[0-9a-f]{32}$/.test(value);
}

export function isRecordTime(value: unknown): boolean {
  if (typeof value !== "number") return false;
  return Number.isInteger(value) && value >= 0 && value <= Date.now() + CLOCK_SKEW_MS;
}

function isEventType(value: unknown): boolean {
  if (typeof value !== "string") return false;
  return value.length <= 256 && !value.includes("#") && URL.canParse(value);
}

/** Whether a record is well formed and signed by its own `creator_key`, trusted or not. */
export function isValidRecord({ signature, ...unsigned }: ActionRecord): boolean {
  return (
    unsigned.spec_version === SPEC_VERSION &&
    isEventType(unsigned.event_type) &&
    isRecordTime(unsigned.timestamp) &&
    isContextId(unsigned.context_id) &&
    isSignedBy(unsigned.creator_key, signature, canonicalize(unsigned))
  );
}
