/** Matching paths. A path is relative to the repository's root, with `/` between its segments. */
import picomatch from "picomatch/posix.js";

export type Matcher = (path: string) => boolean;

const MAX_PATTERN_LENGTH = 1024;
/** Matching backtracks once for each run of stars, so their number is bounded. */
const MAX_WILDCARDS = 8;

/** One spelling for all names that a case-insensitive file system takes for the same file. */
export function fold(path: string): string {
  if (!/[^ -~]/.test(path)) return path.toLowerCase();
  return path.toUpperCase().toLowerCase().normalize("NFC");
}

export function isWithin(path: string, directory: string): boolean {
  return path.startsWith(directory) && (path[directory.length] ?? "/") === "/";
}

/** Drops `./`, doubled slashes and a trailing slash. */
export function tidy(pattern: string): string {
  return pattern
    .split("/")
    .filter((segment) => segment !== "" && segment !== ".")
    .join("/");
}

/** Why a path or glob cannot be used, and what to write in its place; null if it is sound. */
export function patternFault(pattern: string): string | null {
  const faults: [found: boolean, fix: string][] = [
    [pattern.length > MAX_PATTERN_LENGTH, `is over ${MAX_PATTERN_LENGTH} characters. Shorten it`],
    [/^(\/|~\/|[a-z]:[\\/])/i.test(pattern), "is absolute. Write it from the repository's root"],
    [pattern.split("/").includes(".."), 'holds "..". Name a place inside the repository'],
    [pattern.includes("\\"), 'holds a backslash. Put "/" between directories'],
    [pattern.startsWith("!"), 'starts with "!". Patterns cannot be negated; list what you mean'],
    [pattern !== pattern.trim(), "starts or ends with white space. Remove it"],
    [/[\p{Cc}\u200b\ufeff\ufffd]/u.test(pattern), "holds an unreadable character. Type it again"],
    [/^[‘’“”]/.test(pattern), 'is in curly quotes. Use straight ones (")'],
    [tidy(pattern) === "", 'names nothing. Write a path, or the glob "**" for everything'],
    [pattern.split(/\*+/).length > MAX_WILDCARDS + 1, `has over ${MAX_WILDCARDS} stars. Split it`],
  ];
  return faults.find(([found]) => found)?.[1] ?? null;
}

/** The leading segments of a glob that hold no wildcard. */
export function literalBase(glob: string): string {
  const wildcard = glob.search(/[*?{[]/);
  return wildcard === -1 ? glob : glob.slice(0, Math.max(0, glob.lastIndexOf("/", wildcard)));
}

/** Matches one file or subtree, whatever its case. */
export function pathMatcher(pattern: string): Matcher {
  const wanted = fold(tidy(pattern));
  return (path) => isWithin(fold(path), wanted);
}

/**
 * Matches what a glob names, and everything below it. A glob that protects ignores case; one that
 * allows keeps it, so that each errs on the safe side.
 */
export function globMatcher(glob: string, { keepCase = false } = {}): Matcher {
  const spell = keepCase ? (text: string) => text.normalize("NFC") : fold;
  // Parentheses and bars are ordinary in directory names, and picomatch would read them as regex.
  const source = spell(tidy(glob)).replace(/[()|+"]/g, "\\$&");
  const options = { dot: true, noextglob: true, nonegate: true, fastpaths: false, flags: "s" };
  const expression = picomatch.makeRe(source, options);
  const base = literalBase(spell(tidy(glob)));
  return (path) => {
    const spelled = spell(path);
    if (base !== "" && !isWithin(spelled, base)) return false;
    for (let end = spelled.length; end > 0; end = spelled.lastIndexOf("/", end - 1)) {
      if (expression.test(spelled.slice(0, end))) return true;
    }
    return false;
  };
}
