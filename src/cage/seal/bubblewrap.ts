/** The words that start a command inside the seal, and whether they can on this machine. */
import { homedir } from "node:os";
import { GatehouseError } from "../../base/errors.ts";
import { isWithin } from "../../protect/paths.ts";
import { realPathOf } from "../disk/directory.ts";
import {
  MAX_MOUNTS,
  NO_BUBBLEWRAP,
  SIGNALS,
  TOO_MANY_MOUNTS,
  USER_NAMESPACES_FIX,
} from "../process/isolate.ts";
import { invocation } from "../push/shell.ts";
import { overlayOf } from "./caches.ts";
import type { Mounts } from "./mounts.ts";
import type { Scratch } from "./scratch.ts";
import { systemCallFilter } from "./seccomp.ts";

const NAMESPACES = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--cap-drop", "ALL"];
const PLAIN_FILES = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];

export function cannotSeal(reason: string): GatehouseError {
  return new GatehouseError("CAGE_SEAL_UNAVAILABLE", `Cannot seal the command: ${reason}`);
}

/** Gives the real path of the home directory, once it is known that this root can be sealed. */
export function checkPlaces(root: string, self: string[]): string {
  if (process.platform !== "linux") {
    throw cannotSeal("this needs Linux. Use a Linux container, or --budget without --seal.");
  }
  const home = realPathOf(homedir());
  if (!home || home === "/") throw cannotSeal("it needs a home directory. Set HOME to one.");
  if (isWithin(home, root)) {
    throw cannotSeal(`your home directory is inside ${root}. Start in a project's own directory.`);
  }
  if (self.length > 1 && isWithin(realPathOf(self.at(-1) ?? "") ?? "", root)) {
    throw cannotSeal("it could change Gatehouse's own code. Install Gatehouse outside the root.");
  }
  return home;
}

export class Bubblewrap {
  readonly #scratch: Scratch;
  readonly #env = Bun.which("env") ?? "env";
  readonly #start: string[];

  constructor(scratch: Scratch) {
    const [bwrap, filter] = [Bun.which("bwrap"), systemCallFilter()];
    if (!bwrap) throw cannotSeal(NO_BUBBLEWRAP);
    if (!filter) throw cannotSeal("this needs an x64 or arm64 processor.");
    this.#scratch = scratch;
    // As under --isolate, bubblewrap ignores signals and the command gets them back.
    this.#start = [
      ...["/bin/sh", "-c", 'exec "$@" 9<"$0"', scratch.file(filter)],
      ...[this.#env, `--ignore-signal=${SIGNALS}`],
      ...[bwrap, ...NAMESPACES, "--die-with-parent", "--seccomp", "9"],
    ];
  }

  /** Throws unless a process really starts. Says whether the caches can be overlaid. */
  async probe(caches: string[]): Promise<boolean> {
    const overlays = caches
      .filter(realPathOf)
      .flatMap((cache) => [...overlayOf(cache, this.#scratch), cache]);
    if (overlays.length > 0 && (await this.#whyFails(overlays)) === undefined) return true;
    const reason = await this.#whyFails([]);
    if (reason === undefined) return false;
    throw cannotSeal(`${reason}\n${USER_NAMESPACES_FIX}`);
  }

  /** `listen` hands the ports over on descriptor 3, which the command must not inherit. */
  prefix(mounts: Mounts, self: string[], ports: string[]): string[] {
    if (mounts.size > MAX_MOUNTS) throw cannotSeal(TOO_MANY_MOUNTS);
    const script = `listen() { ${invocation(self, "seal-listen", ...ports)}; }
      listen </dev/null || exit; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE; exec "$@" 3>&-`;
    return [
      ...[...this.#start, ...mounts.toFlags(), "--chdir", process.cwd(), "--"],
      ...["/bin/sh", "-c", script, "sh", this.#env, `--default-signal=${SIGNALS}`, "--"],
    ];
  }

  async #whyFails(flags: string[]): Promise<string | undefined> {
    const words = [...this.#start, ...PLAIN_FILES, ...flags, "--", "/bin/sh", "-c", ":"];
    const child = Bun.spawn(words, { env: {}, stdio: ["ignore", "ignore", "pipe"] });
    const [stderr, code] = await Promise.all([child.stderr.text(), child.exited]);
    return code === 0 ? undefined : (stderr.trim().split("\n")[0] ?? "");
  }
}
