import { sha256Hex } from "./bytes.ts";

/** RFC 8785 canonical JSON. As in `JSON.stringify`, an undefined member is left out. */
export function canonicalize(value: unknown): string {
  switch (typeof value) {
    case "boolean":
      return String(value);
    case "number":
      if (!Number.isFinite(value)) throw new TypeError(`JSON cannot hold ${value}`);
      return String(value);
    case "string":
      return JSON.stringify(value);
    case "object":
      if (value === null) return "null";
      if (Array.isArray(value)) return `[${value.map(canonicalize).join(",")}]`;
      return canonicalObject(value as Record<string, unknown>);
    default:
      throw new TypeError(`JSON cannot hold a ${typeof value}`);
  }
}

function canonicalObject(object: Record<string, unknown>): string {
  let members = "";
  // The default sort compares UTF-16 code units, as section 3.2.3 asks.
  for (const key of Object.keys(object).sort()) {
    const member = object[key];
    if (member !== undefined) members += `,${JSON.stringify(key)}:${canonicalize(member)}`;
  }
  return `{${members.slice(1)}}`;
}

/** Hex SHA-256 of a value's canonical JSON. */
export function digest(value: unknown): string {
  return sha256Hex(canonicalize(value));
}
