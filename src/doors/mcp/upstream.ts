/** The interface to the server behind the proxy, and its implementation for a child process. */

import { GatehouseError, messageOf } from "../../base/errors.ts";
import { readLines } from "../../base/lines.ts";
import { withoutOwnVariables } from "../../protect/secrets.ts";
import { LIMITS } from "../../wire/limits.ts";
import { type Id, type Message, type RequestMessage, readMessage, tooLarge } from "./messages.ts";
import { warn } from "./warn.ts";

export interface Upstream {
  /**
   * Called before a tool call is decided, and again before its approval is spent. It throws if the
   * server could not take the call.
   */
  prepare?(call: RequestMessage, signal: AbortSignal, stage: { hasWaited: boolean }): Promise<void>;
  /** Never throws: a request that cannot be delivered is answered with an error. */
  send(message: Message): void;
  close(): Promise<void>;
}

export interface Listener {
  /** `about` is the request on whose stream the message came, where the transport has streams. */
  onMessage(message: Message, about?: Id): void;
  /** The server is gone, and will answer nothing more. */
  onEnd(reason: string): void;
}

export type Connect = (listener: Listener) => Upstream;

const GRACE_MS = 2000;

export function childProcess(words: string[]): Connect {
  const [program = ""] = words;
  if (!Bun.which(program)) {
    const message = `Could not find the program "${program}". Put it on the PATH, or give its path.`;
    throw new GatehouseError("UPSTREAM_MISSING", message);
  }
  const env = withoutOwnVariables(process.env);
  return ({ onMessage, onEnd }) => {
    const child = Bun.spawn(words, { env, stdin: "pipe", stdout: "pipe", stderr: "inherit" });

    async function read(): Promise<string> {
      for await (const line of readLines(child.stdout, LIMITS.mcpMessageBytes, tooLarge)) {
        const found = readMessage(line);
        if ("message" in found) onMessage(found.message);
        else warn("The MCP server wrote a line that is no message. It was dropped.");
      }
      return "The MCP server stopped";
    }
    const ended = read().catch(messageOf).then(onEnd);

    /** A write fails only when the server has gone, which its output then shows. */
    async function write(act: () => unknown): Promise<void> {
      try {
        await act();
      } catch {}
    }

    return {
      send(message) {
        const line = `${JSON.stringify(message)}\n`;
        void write(() => Promise.all([child.stdin.write(line), child.stdin.flush()]));
      },
      async close() {
        void write(() => child.stdin.end());
        const timers = (["SIGTERM", "SIGKILL"] as const).map((signal, step) =>
          setTimeout(() => child.kill(signal), GRACE_MS * (step + 1)),
        );
        await child.exited;
        timers.forEach(clearTimeout);
        // A process that the server left behind may keep its output open.
        await Promise.race([ended, Bun.sleep(200)]);
      },
    };
  };
}
