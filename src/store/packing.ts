/**
 * Receipts and stored answers repeat the same names, so the database holds them deflated against a
 * dictionary, at two fifths of their size. Unpacking gives back the very bytes that were signed.
 * Packed text starts with `~`. Any other text is as it was given, as all are from earlier releases.
 */
import { Buffer } from "node:buffer";
import { deflateRawSync, inflateRawSync } from "node:zlib";

/** Stored rows depend on every byte of this. A better one needs a prefix of its own. */
const DICTIONARY = Buffer.from(
  [
    '{"evaluation_id":"","verdict":"permit","effective_verdict":"permit","code":"PERMITTED",',
    '"reason":"Permitted: scope \\"tool:\\" authorized","rules":[],"recovery":null,"freshness":',
    '{"risk_tier":2,"outcome":"deny","fresh":null,"observed_age_seconds":null,"reason_code":',
    '"freshness_tier2_no_evidence","revocation_mode":"both"},"duration_ms":1,"agent_id":"","action":',
    '{"type":"mcp:","target":"","scope_required":""},"cost":0,"mode":"enforce","enforced":false,',
    '"mode_effect":"permit","would_have_been_denied":false,"risk":"low","chain":[""],"human":null,',
    '"redeem_by":"","redeemed":true,"seq":1,"receipt_hash":"","receipt":{"entry_id":""}}',
    '{"kind":"redemption","tenant_id":"{"kind":"outcome.claimed","tenant_id":"',
    '","status":"success","actual_cost":null,"settled_cost":0,"overrun":0,"agent_id":"',
    '","result_digest":"","via_broker":true,"metered":true,"declared_cost":',
    '"authorization_deny","verdict":"deny","reason_code":"Denied: ","effective_verdict":"deny"',
    '{"alg":"EdDSA","kid":"gateway-v1","typ":"JWT"}\n{"kind":"decision","tenant_id":"","seq":,"id":"',
    '","time":"","actor":"","prev":"","evaluation_id":"","event_type":"authorization_permit",',
    '"decision_stage":"gateway_authorization","schema_version":"1.0.0","verdict":"permit",',
    '"reason_code":null,"delegation_id":"","policy_hash":"","policy_version":1,"agent_id":"',
    '","action_type":"","scope_requested_json":"[\\"\\"]","target":null,"cost":0,"args_digest":"',
    '","workflow_id":null,"effective_verdict":"permit","code":"PERMITTED","mode":"enforce",',
    '"chain":["","],"human":null,"rules":[""],"redeem_by":"","receipt_hash":"","answer_digest":"',
  ].join(""),
);

/**
 * Longer text is rare, and stays as it is. Reads are bounded by the bytes that are stored, so no row
 * may unpack to much more.
 */
const LONGEST = 4096;
/** Small buffers, since making them is most of the work for text this short. */
const SETTINGS = { dictionary: DICTIONARY, windowBits: 12, memLevel: 4, chunkSize: LONGEST };

const deflate = (bytes: Buffer): string => `~${deflateRawSync(bytes, SETTINGS).toString("base64")}`;

/** The start of a block that holds the dictionary as it is (RFC 1951, section 3.2.4). */
const BLOCK_HEADER = Buffer.alloc(5);
BLOCK_HEADER.writeUInt16LE(DICTIONARY.length, 1);
BLOCK_HEADER.writeUInt16LE(0xffff - DICTIONARY.length, 3);

/** Deno's zlib ignores `dictionary`. A first block that holds it has the same effect on every runtime. */
function inflate(packed: string): Buffer {
  const blocks = [BLOCK_HEADER, DICTIONARY, Buffer.from(packed.slice(1), "base64")];
  return inflateRawSync(Buffer.concat(blocks), { chunkSize: LONGEST }).subarray(DICTIONARY.length);
}

export function packJson(json: string): string {
  return json.length > LONGEST ? json : deflate(Buffer.from(json));
}

export function unpackJson(stored: string): string {
  return stored.startsWith("~") ? inflate(stored).toString() : stored;
}

const NEWLINE = Buffer.from("\n");

/** The header and the claims are packed as a line each. The signature, being random, follows as it is. */
export function packJws(jws: string): string {
  if (jws.length > LONGEST) return jws;
  const [header = "", claims = "", signature] = jws.split(".");
  const lines = [Buffer.from(header, "base64url"), NEWLINE, Buffer.from(claims, "base64url")];
  return `${deflate(Buffer.concat(lines))}.${signature}`;
}

export function unpackJws(stored: string): string {
  if (!stored.startsWith("~")) return stored;
  const [packed = "", signature] = stored.split(".");
  const lines = inflate(packed);
  const end = lines.indexOf(NEWLINE);
  return `${lines.toString("base64url", 0, end)}.${lines.toString("base64url", end + 1)}.${signature}`;
}
