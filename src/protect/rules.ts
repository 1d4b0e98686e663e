/** Which rule covers a path: the built-in ones, those of `.cage.yaml`, and a run's flags. */
import { type BuiltinRule, builtinRule, type DependencyRule, dependencyRule } from "./builtin.ts";
import { globMatcher, isWithin, type Matcher, pathMatcher } from "./paths.ts";

export const CONFIG_FILE = ".cage.yaml";

/** `revert`: undo the change, and fail. `report`: list the change, and keep it. */
export type Mode = "revert" | "report";

export interface ProtectEntry {
  kind: "path" | "glob";
  pattern: string;
  mode: Mode;
}

/** Plain data, so that a run can freeze it and hand it to its push guard and its journal. */
export interface Rules {
  protect: ProtectEntry[];
  frozen: boolean;
  /** A path is in scope if it matches a glob of every list. */
  scopes: string[][];
  /** Files and subtrees that are reported rather than reverted. */
  overrides: string[];
}

export interface Match {
  rule: BuiltinRule | DependencyRule | "cage_protect" | "out_of_scope";
  source: "builtin" | "cage_yaml";
  mode: Mode;
  overridden: boolean;
}

export type Classifier = (path: string) => Match | null;

export const BUILTIN_RULES: Rules = { protect: [], frozen: false, scopes: [], overrides: [] };

/** These two guard the cage itself. */
export function canOverride(rule: Match["rule"]): boolean {
  return rule !== "git_control" && rule !== "cage_config";
}

export function matcherOf({ kind, pattern }: ProtectEntry): Matcher {
  return kind === "path" ? pathMatcher(pattern) : globMatcher(pattern);
}

/** Where several rules cover a path, the first that reverts wins. */
export function classifier(rules: Rules = BUILTIN_RULES): Classifier {
  const entries = rules.protect.map((entry) => ({ mode: entry.mode, matches: matcherOf(entry) }));
  const scopes = rules.scopes.map((globs) =>
    globs.map((glob) => globMatcher(glob, { keepCase: true })),
  );

  function listed(path: string, mode: Mode): "cage_protect" | undefined {
    for (const entry of entries)
      if (entry.mode === mode && entry.matches(path)) return "cage_protect";
  }

  function outOfScope(path: string): "out_of_scope" | undefined {
    for (const scope of scopes) if (!scope.some((allows) => allows(path))) return "out_of_scope";
  }

  return (path) => {
    const dependency = dependencyRule(path);
    const reverting =
      builtinRule(path) ??
      listed(path, "revert") ??
      (rules.frozen ? dependency : undefined) ??
      outOfScope(path);
    const rule = reverting ?? (dependency === "lockfile" ? dependency : listed(path, "report"));
    if (!rule) return null;
    const overridden =
      !!reverting && canOverride(rule) && rules.overrides.some((top) => isWithin(path, top));
    return {
      rule,
      source: rule === "cage_protect" ? "cage_yaml" : "builtin",
      mode: reverting && !overridden ? "revert" : "report",
      overridden,
    };
  };
}
