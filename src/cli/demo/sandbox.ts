/** Where the demo runs: a temporary directory, and processes that see none of the user's settings. */
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { GatehouseError } from "../../base/errors.ts";
import { shellWord } from "../../base/text.ts";
import { selfCommand } from "../kit/self.ts";

type Child = Bun.Subprocess<Blob, "pipe", "ignore">;

export interface RunOptions {
  /** Relative to the sandbox. */
  cwd?: string;
  env?: Record<string, string>;
  input?: Blob;
  /** The exit codes that are no failure of the demo. Only 0 by default. */
  exits?: number[];
  onLine?: (line: string) => void;
}

export function demoFailed(cause: string): GatehouseError {
  return new GatehouseError("DEMO_FAILED", `The demo broke off: ${cause}`);
}

export class Sandbox {
  readonly root: string = realpathSync(mkdtempSync(join(tmpdir(), "gatehouse-demo-")));
  /** All that a process inherits. */
  readonly env: Record<string, string> = {
    PATH: `${join(this.root, "bin")}:${process.env.PATH}`,
    HOME: this.root,
    TMPDIR: this.root,
    GATEHOUSE_HOME: join(this.root, "gatehouse"),
    GIT_CONFIG_NOSYSTEM: "1",
  };
  readonly #children: Child[] = [];
  readonly #stopping: AbortSignal;

  /** Once `stopping` fires, every process is ended, and no other starts. */
  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
    stopping.addEventListener("abort", () => this.#terminate());
  }

  /** Makes `gatehouse`, in the sandbox, mean this very program. */
  installSelf(): void {
    const self = selfCommand().map(shellWord).join(" ");
    this.write("bin/gatehouse", `#!/bin/sh\nexec ${self} "$@"\n`, 0o700);
  }

  write(path: string, text: string, mode = 0o600): void {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text, { mode });
  }

  /** In a process group of its own, so that Ctrl-C reaches the demo alone. */
  start(command: string[], { cwd = ".", env, input = new Blob() }: RunOptions): Child {
    this.#stopping.throwIfAborted();
    const child = Bun.spawn(command, {
      cwd: join(this.root, cwd),
      env: { ...this.env, ...env },
      stdio: [input, "pipe", "ignore"],
      detached: true,
    });
    this.#children.push(child);
    return child;
  }

  /** Runs one shell command, and gives all that it printed. */
  async run(command: string, options: RunOptions = {}): Promise<string> {
    const { exits = [0], onLine } = options;
    const child = this.start(["/bin/sh", "-c", `exec 2>&1; exec ${command}`], options);
    let [output, shown] = ["", 0];
    for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
      output += text;
      const lines = output.split("\n").slice(shown, -1);
      shown += lines.length;
      for (const line of lines) if (!this.#stopping.aborted) onLine?.(line.trimEnd());
    }
    const code = await child.exited;
    this.#stopping.throwIfAborted();
    if (exits.includes(code)) return output.trim();
    throw demoFailed(`"${command}" exited with ${code}.\n${output}`.trimEnd());
  }

  #terminate(): void {
    for (const { pid, exitCode, signalCode } of this.#children) {
      try {
        if (exitCode === null && signalCode === null) process.kill(-pid, "SIGTERM");
      } catch {
        // It ended just now.
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#terminate();
    await Promise.all(this.#children.map((child) => child.exited));
    rmSync(this.root, { recursive: true, force: true });
  }
}
