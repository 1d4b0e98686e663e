/** A scope is segments joined by colons; `*` stands for one whole segment. */

/**
 * Whether a grant includes all that `scope` stands for: itself and its descendants. It serves both
 * matching and narrowing, and is transitive, so a child can never reach what its parent cannot.
 */
export function covers(grant: string, scope: string): boolean {
  if (grant === scope) return true;
  const segments = scope.split(":");
  return grant.split(":").every((segment, index) => segment === "*" || segment === segments[index]);
}

/** The scopes that none of the grants covers. */
export function uncovered(grants: readonly string[], scopes: readonly string[]): string[] {
  return scopes.filter((scope) => !grants.some((grant) => covers(grant, scope)));
}

/** Whether a ban reaches a requested scope. Neither capitals nor a `*` in the request escape it. */
function reaches(ban: string, scope: string): boolean {
  const segments = scope.toLowerCase().split(":");
  return ban
    .toLowerCase()
    .split(":")
    .every((segment, index) => {
      const requested = segments[index] ?? (segments.at(-1) === "*" ? "*" : undefined);
      return segment === "*" || requested === "*" || segment === requested;
    });
}

/** The first of the scopes that one of the bans reaches. */
export function findBanned(bans: readonly string[], scopes: readonly string[]): string | undefined {
  return scopes.find((scope) => bans.some((ban) => reaches(ban, scope)));
}
