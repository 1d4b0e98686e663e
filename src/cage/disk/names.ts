/**
 * File names are bytes, and need not be UTF-8. In a name that is not, each high byte is held as a
 * lone surrogate, so that no file can hide behind a name that fails to round-trip.
 */
import { isUtf8 } from "node:buffer";
import { join } from "node:path";

const ESCAPE = 0xdc00;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const escaped = (byte: number): string => String.fromCharCode(byte < 0x80 ? byte : ESCAPE + byte);
  return bytes
    .toString("latin1")
    .split("/")
    .map((segment) => Buffer.from(segment, "latin1"))
    .map((segment) => (isUtf8(segment) ? segment.toString() : [...segment].map(escaped).join("")))
    .join("/");
}

export function encodeName(name: string): Buffer {
  if (name.isWellFormed()) return Buffer.from(name);
  return Buffer.concat(
    [...name].map((character) =>
      character.isWellFormed()
        ? Buffer.from(character)
        : Buffer.of(character.charCodeAt(0) - ESCAPE),
    ),
  );
}

/** `node:path` replaces lone surrogates, so it sees only the segments before the first. */
export function absolute(directory: string, path: string): string {
  if (path.isWellFormed()) return join(directory, path);
  const segments = path.split("/");
  const odd = segments.findIndex((segment) => !segment.isWellFormed());
  return [join(directory, ...segments.slice(0, odd)), ...segments.slice(odd)].join("/");
}

/** The form of a path that system calls take. */
export function onDisk(directory: string, path: string): string | Buffer {
  const whole = absolute(directory, path);
  return whole.isWellFormed() ? whole : encodeName(whole);
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** The root itself is the empty path. */
export function childOf(directory: string, name: string): string {
  return directory === "" ? name : `${directory}/${name}`;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

/** The directories above a path, nearest first, without the root. */
export function ancestorsOf(path: string): string[] {
  const parent = parentOf(path);
  return parent === "" ? [] : [parent, ...ancestorsOf(parent)];
}

export function isOutside(path: string): boolean {
  return path === ".." || path.startsWith("../");
}
