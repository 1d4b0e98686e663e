/** Package caches: the command may write to them, and no change outlives the run. */
import { isAbsolute, join } from "node:path";
import { isWithin } from "../../protect/paths.ts";
import { realPathOf } from "../disk/directory.ts";
import type { Environment } from "../git/run.ts";
import { type Mounts, resolved } from "./mounts.ts";
import type { Scratch } from "./scratch.ts";

/** A place in the home directory, the program that needs it, and the variable that moves it. */
const CACHES: [path: string, program: string, variable?: string][] = [
  [".cache", "sh", "XDG_CACHE_HOME"],
  [".cache", "pip", "PIP_CACHE_DIR"],
  [".cache", "uv", "UV_CACHE_DIR"],
  [".cache", "go", "GOCACHE"],
  [".npm", "npm", "npm_config_cache"],
  [".npm", "npm", "NPM_CONFIG_CACHE"],
  [".bun/install/cache", "bun", "BUN_INSTALL_CACHE_DIR"],
  [".local/share/pnpm/store", "pnpm"],
  [".yarn/berry", "yarn"],
  [".cargo/registry", "cargo"],
  [".cargo/git", "cargo"],
  ["go/pkg", "go", "GOMODCACHE"],
  [".m2/repository", "java"],
  [".gradle", "java", "GRADLE_USER_HOME"],
  [".nuget/packages", "dotnet", "NUGET_PACKAGES"],
];

export function findCaches(home: string, root: string, env: Environment): string[] {
  const paths = CACHES.flatMap(([path, program, variable = ""]) => {
    const moved = env[variable];
    if (moved && isAbsolute(moved)) return resolved(moved);
    return realPathOf(join(home, path)) ?? (Bun.which(program) ? resolved(join(home, path)) : []);
  });
  const outside = [...new Set(paths)].filter(
    (path) => !isWithin(path, root) && !isWithin(home, path) && !isWithin(root, path),
  );
  return outside.filter(
    (path) => !outside.some((other) => other !== path && isWithin(path, other)),
  );
}

export function overlayOf(cache: string, scratch: Scratch): string[] {
  return ["--overlay-src", cache, "--overlay", scratch.directory(), scratch.directory()];
}

/** Without overlays, a cache starts empty. */
export function mountCaches(
  mounts: Mounts,
  caches: string[],
  scratch: Scratch,
  canOverlay: boolean,
): void {
  for (const cache of caches) {
    mounts.makeRoomFor(cache);
    if (canOverlay && realPathOf(cache)) mounts.add(cache, overlayOf(cache, scratch), true);
    else mounts.add(cache, ["--bind", scratch.directory()]);
  }
}
