/** Reading JSON whose shape an agent or upstream chose. */
import { isObject } from "../../wire/json.ts";

export type Json = Record<string, unknown>;

/** The value at a path of names, or undefined if there is none. */
export function at(value: unknown, ...names: string[]): unknown {
  return names.reduce((inner, name) => (isObject(inner) ? inner[name] : undefined), value);
}

export function listAt(value: unknown, ...names: string[]): unknown[] {
  const list = at(value, ...names);
  return Array.isArray(list) ? list : [];
}
