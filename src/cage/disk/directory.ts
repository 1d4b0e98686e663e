/** Reaching a file through an open directory, so that a link in its path redirects nothing. */
import { closeSync, constants, openSync, readlinkSync, realpathSync } from "node:fs";
import { absolute, encodeName, onDisk } from "./names.ts";

export interface Directory extends Disposable {
  /** A path to one of its children. On Linux it stays true if the directory is then swapped. */
  at(name: string): string | Buffer;
}

export function errorCode(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "UNKNOWN";
}

export function isMissing(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR", "ELOOP"].includes(errorCode(error));
}

/** The path with no link in it, or undefined if nothing is there or it cannot be reached. */
export function realPathOf(path: string): string | undefined {
  try {
    return path ? realpathSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Null if the directory is missing, is something else, or lies behind a link. */
export function openDirectory(root: string, path: string): Directory | null {
  const wanted = encodeName(absolute(root, path));
  let descriptor: number;
  try {
    descriptor = openSync(wanted, constants.O_RDONLY | constants.O_DIRECTORY);
  } catch (error) {
    if (isMissing(error)) return null;
    throw error;
  }
  const isLinux = process.platform === "linux";
  const anchor = isLinux ? `/proc/self/fd/${descriptor}` : absolute(root, path);
  let isReal = false;
  try {
    isReal = wanted.equals(
      isLinux ? readlinkSync(anchor, "buffer") : realpathSync(wanted, "buffer"),
    );
  } finally {
    if (!isReal) closeSync(descriptor);
  }
  if (!isReal) return null;
  return { at: (name) => onDisk(anchor, name), [Symbol.dispose]: () => closeSync(descriptor) };
}
