/** Which rule covers a path: the built-in ones, those of `.cage.yaml`, and a run's flags. */
import { type BuiltinRule, builtinRule, type DependencyRule, dependencyRule } from "./builtin.ts";
import { globMatcher, isWithin, type Matcher, pathMatcher } from "./paths.ts";

export const CONFIG_FILE = ".cage.yaml";

/** `revert`: undo the change, and fail. `report`: list the change, and keep it. */
export type Mode = "revert" | "report";

/** One file or subtree, or all that a glob matches. */
export interface PathPattern {
  kind: "path" | "glob";
  pattern: string;
}

export interface ProtectedPattern extends PathPattern {
  mode: Mode;
}

/** Plain data, so that a run can freeze it and hand it to its push guard and its journal. */
export interface Rules {
  protect: ProtectedPattern[];
  /** Paths to which the built-in rules do not apply, but for those that guard the cage itself. */
  exempt: PathPattern[];
  frozen: boolean;
  /** A path is in scope if it matches a glob of every list. */
  scopes: string[][];
  /** Files and subtrees that are reported rather than reverted. */
  overrides: string[];
  /** Fingerprints of findings, and globs of files, that may be pushed though they look secret. */
  allowSecrets?: string[];
}

export interface Match {
  rule: BuiltinRule | DependencyRule | "cage_protect" | "out_of_scope";
  source: "builtin" | "cage_yaml";
  mode: Mode;
  overridden: boolean;
}

export type Classifier = (path: string) => Match | null;

export const BUILTIN_RULES: Rules = {
  protect: [],
  exempt: [],
  frozen: false,
  scopes: [],
  overrides: [],
};

/** Git's own files and `.cage.yaml` guard the cage itself, so nothing lifts their rules. */
export function canOverride(rule: Match["rule"]): boolean {
  return rule !== "git_control" && rule !== "cage_config";
}

export function matcherOf({ kind, pattern }: PathPattern): Matcher {
  return kind === "path" ? pathMatcher(pattern) : globMatcher(pattern);
}

export function exemptionMatcher(rules: Rules): Matcher {
  const exemptions = rules.exempt.map(
    ({ kind, pattern }): Matcher =>
      kind === "path"
        ? (path) => isWithin(path, pattern)
        : globMatcher(pattern, { keepCase: true }),
  );
  return (path) => exemptions.some((matches) => matches(path));
}

/** Where several rules cover a path, the first that reverts wins. */
export function classifier(rules: Rules): Classifier {
  const patterns = rules.protect.map((one) => ({ mode: one.mode, matches: matcherOf(one) }));
  const isExempt = exemptionMatcher(rules);
  const scopes = rules.scopes.map((globs) =>
    globs.map((glob) => globMatcher(glob, { keepCase: true })),
  );

  function listed(path: string, mode: Mode): "cage_protect" | undefined {
    for (const one of patterns) if (one.mode === mode && one.matches(path)) return "cage_protect";
  }

  function builtin(path: string): BuiltinRule | undefined {
    const rule = builtinRule(path);
    return rule && canOverride(rule) && isExempt(path) ? undefined : rule;
  }

  function outOfScope(path: string): "out_of_scope" | undefined {
    for (const scope of scopes) if (!scope.some((allows) => allows(path))) return "out_of_scope";
  }

  return (path) => {
    const dependency = dependencyRule(path);
    const reverting =
      builtin(path) ??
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
