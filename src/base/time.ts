export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

/** ISO 8601 in UTC, with milliseconds. */
export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

/** `YYYY-MM-DD HH:MM:SS` in UTC: the form of `created_at` and `revoked_at`. */
export function rowTime(time: number): string {
  return isoTime(time).slice(0, 19).replace("T", " ");
}

/**
 * How far the clocks of two instances may differ. Whatever is dated further ahead than this was
 * dated by a wrong clock, so its end is wrong too, and must not be waited for.
 */
export const CLOCK_SKEW_MS = 5 * 60_000;

/** Twelve hex digits, which sort as the times do. */
export function hexTime(time: number): string {
  return time.toString(16).padStart(12, "0");
}
