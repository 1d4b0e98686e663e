/** The answer to a push. Git hides the body of an HTTP error, so it is told everything in a 200. */
import {
  type Client,
  keepAlive,
  type Report,
  writeMessages,
  writeRefusal,
  writeReport,
} from "../../git/index.ts";
import { SECONDS } from "./limits.ts";
import { gitResponse } from "./read.ts";
import { refuseOverHttp } from "./refusal.ts";
import { mediaType } from "./upstream.ts";
import type { Visit } from "./visit.ts";

export interface Terminal {
  /** Whether the client can be spoken to while it waits. */
  isLive: boolean;
  /** Git prints each line after `remote:`. Given none, it prints nothing. */
  say(...lines: string[]): void;
  hasLeft(): boolean;
}

export const PUSH_RESULT = mediaType("git-receive-pack", "result");

export async function converse(
  { request, explain }: Visit,
  client: Client,
  work: (terminal: Terminal) => Promise<Report>,
): Promise<Response> {
  let isCancelled = false;
  const hasLeft = (): boolean => isCancelled || request.signal.aborted;
  if (!client.sideBand) {
    return work({ isLive: false, say() {}, hasLeft }).then(
      (report) => gitResponse(writeReport(client, report), PUSH_RESULT),
      (error) => refuseOverHttp(explain(error), false),
    );
  }

  const refuse = (error: unknown): Uint8Array => {
    const { code, lines, reasonFor } = explain(error);
    return writeRefusal(client, reasonFor ?? code.toLowerCase().replaceAll("_", " "), lines);
  };
  // The answer begins with its first bytes, so that the log has the code of a quick refusal.
  const begun = Promise.withResolvers<void>();
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const send = (bytes: Uint8Array): void => {
        if (!isCancelled) controller.enqueue(bytes);
        begun.resolve();
      };
      const say = (...lines: string[]) => send(lines[0] ? writeMessages(lines) : keepAlive());
      const timer = setInterval(() => say(), 1000 * SECONDS.keepAlive);
      void work({ isLive: true, say, hasLeft })
        .then((report) => writeReport(client, report), refuse)
        .then((end) => {
          clearInterval(timer);
          send(end);
          if (!isCancelled) controller.close();
        });
    },
    cancel() {
      isCancelled = true;
    },
  });
  await begun.promise;
  return gitResponse(body, PUSH_RESULT);
}
