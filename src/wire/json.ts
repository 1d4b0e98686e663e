import { LIMITS } from "./limits.ts";

/** The value, or undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Why parsed JSON has no canonical form (RFC 7493), as the end of a sentence; or null. */
export function findJsonFault(value: unknown, depth = 1): string | null {
  if (typeof value === "number") {
    return Number.isFinite(value) ? null : "holds a number that is not finite";
  }
  if (typeof value === "string") {
    return value.isWellFormed() ? null : "holds half of a surrogate pair";
  }
  if (typeof value !== "object" || value === null) return null;
  if (depth > LIMITS.jsonDepth) return `is nested more than ${LIMITS.jsonDepth} levels deep`;
  for (const member of Array.isArray(value) ? value : Object.entries(value).flat()) {
    const fault = findJsonFault(member, depth + 1);
    if (fault) return fault;
  }
  return null;
}

/**
 * Whether a value holds what was probably a 64-bit id. Parsing rounds those, so two different ones
 * would share a digest, and a permit for one would serve the other.
 */
export function hasRoundedInteger(value: unknown): boolean {
  if (typeof value === "number") {
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
  }
  return (
    typeof value === "object" && value !== null && Object.values(value).some(hasRoundedInteger)
  );
}
