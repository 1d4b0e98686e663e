import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";

const MAX_BYTES = 256 * 1024;

/** The start of a regular file, as text. It never waits on a pipe or a device. */
export function readStart(path: string): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const status = fstatSync(file);
    if (!status.isFile()) return undefined;
    const bytes = Buffer.alloc(Math.min(status.size, MAX_BYTES));
    return bytes.toString("utf8", 0, readSync(file, bytes));
  } catch {
    // An agent runs as the same user, and so cannot read the file either.
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
