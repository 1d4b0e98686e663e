/** What a sealed command sees of the file system, gathered in any order as bubblewrap's flags. */
import { type Dirent, readdirSync, readlinkSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { realPathOf } from "../disk/directory.ts";

interface Mount {
  flags: string[];
  /** Whether the command sees there what this machine has there. */
  isShown: boolean;
}

/** It follows links. Other programs are at work too, so a path that was just listed may be gone. */
export function statsOf(path: string | undefined): Stats | undefined {
  try {
    return statSync(path ?? "");
  } catch {
    return undefined;
  }
}

export const isFile = (path: string | undefined): boolean => !!statsOf(path)?.isFile();

/** The path with no link in it, for a path that need not exist. */
export function resolved(path: string): string {
  return realPathOf(path) ?? join(resolved(dirname(path)), basename(path));
}

export function entriesOf(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Every path is a real one. A later mount takes the place of an earlier one at the same path. */
export class Mounts {
  readonly #mounts = new Map<string, Mount>([["/", { flags: ["--ro-bind", "/"], isShown: true }]]);
  readonly #copied = new Set<string>();

  /** `flags` lack their last word, which is the path. */
  add(path: string, flags: string[], isShown = false): void {
    this.#mounts.set(path, { flags, isShown });
  }

  has(path: string): boolean {
    return this.#mounts.has(path);
  }

  show(path: string): void {
    this.add(path, ["--ro-bind-try", path], true);
  }

  showWritable(path: string): void {
    this.add(path, ["--bind", path], true);
  }

  /** For a directory that was replaced: puts one of its entries back, read-only. */
  showEntry(directory: string, entry: Dirent): void {
    const path = join(directory, entry.name);
    if (entry.isSymbolicLink()) this.add(path, ["--symlink", readlinkSync(path)]);
    else if (entry.isFile() || entry.isDirectory()) this.show(path);
  }

  isShown(path: string): boolean {
    return this.#mounts.get(path)?.isShown ?? this.isShown(dirname(path));
  }

  isWritable(path: string): boolean {
    const mount = this.#mounts.get(path);
    return mount ? mount.flags[0] === "--bind" : this.isWritable(dirname(path));
  }

  /** A directory becomes an empty one, and anything else cannot be opened. */
  hide(path: string): void {
    const real = realPathOf(path);
    if (!real || !this.isShown(real)) return;
    this.add(real, statsOf(real)?.isDirectory() ? ["--tmpfs"] : ["--ro-bind", "/dev/null"]);
  }

  /** A read-only directory cannot gain a mount point, so the nearest one is replaced by a copy of its listing. */
  makeRoomFor(path: string): void {
    if (realPathOf(path)) return;
    let parent = dirname(path);
    while (!realPathOf(parent)) parent = dirname(parent);
    if (this.isShown(parent)) this.showListing(parent);
  }

  /**
   * Shows a directory's present entries, in a read-only directory of the seal's own. A file that is
   * hidden there stays hidden when a program outside replaces it, which would undo a plain mount.
   */
  showListing(directory: string): void {
    this.add(directory, ["--tmpfs"]);
    this.#copied.add(directory);
    for (const entry of entriesOf(directory)) {
      if (!this.has(join(directory, entry.name))) this.showEntry(directory, entry);
    }
  }

  get size(): number {
    return this.#mounts.size;
  }

  /** A directory is mounted before what lies in it. */
  toFlags(): string[] {
    const sorted = [...this.#mounts].sort(([one], [other]) => one.length - other.length);
    return [
      ...sorted.flatMap(([path, { flags }]) => [...flags, path]),
      ...[...this.#copied].flatMap((path) => ["--remount-ro", path]),
    ];
  }
}
