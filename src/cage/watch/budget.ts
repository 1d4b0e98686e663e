/** All of a user's processes share one limit on inotify watches, the caged command included. */
import { readFileSync } from "node:fs";

const MAX_WATCHES = 50_000;
/** The cage takes at most this share of the watches that there are. */
export const SHARE_OF_LIMIT = 1 / 4;
/** The machine's limit, and that of the user namespace, which a container may set lower. */
const LIMIT_FILES = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];

function limitIn(file: string): number {
  try {
    return Number(readFileSync(file, "utf8"));
  } catch {
    return Infinity;
  }
}

/** How many directories the cage may watch. It scans the rest. */
export function watchBudget(): number {
  const limit = Math.min(...LIMIT_FILES.map(limitIn));
  return Math.min(MAX_WATCHES, Math.floor(limit * SHARE_OF_LIMIT));
}
