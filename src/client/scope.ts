import { Buffer } from "node:buffer";

function escaped(characters: string): string {
  return Buffer.from(characters).toString("hex").toUpperCase().replace(/../g, "%$&");
}

/**
 * The action and scope of a tool, with one segment for each name. Others choose those names, so
 * they are percent-encoded: a colon, a comma or a star in one would mean something to a scope.
 */
export function toolScope(...names: string[]): string {
  return names.map((name) => name.replace(/[^\w./-]+/g, escaped)).join(":");
}
