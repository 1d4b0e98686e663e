/** The answer to a push. Git hides the body of an HTTP error, so it is told everything in a 200. */

import { sleep } from "../../base/sleep.ts";
import type { PushClient } from "../../git/push.ts";
import {
  keepAlive,
  type Report,
  writeMessages,
  writeRefusal,
  writeReport,
} from "../../git/report.ts";
import { SECONDS } from "./limits.ts";
import { refuseOverHttp, rejection } from "./rejection.ts";
import type { GitRequest } from "./request.ts";
import { gitResponse } from "./response.ts";
import { mediaType } from "./upstream.ts";

export interface Terminal {
  /** Whether the client can be spoken to while it waits. */
  isLive: boolean;
  /** Git prints each line after `remote:`. */
  say(...lines: string[]): void;
  /** Aborts once the client is known to have gone. */
  left: AbortSignal;
  /** Tests the connection by writing to it, which takes a moment. */
  isStillThere(): Promise<boolean>;
}

export const PUSH_RESULT = mediaType("git-receive-pack", "result");

const PROBES = { count: 3, milliseconds: 100 };
/** After a failed write, workerd may stop reading an answer and never cancel it. */
const MOST_UNREAD = 10;

function openTerminal(left: AbortSignal, leave: () => void) {
  // The response is held until there is something to send, so a quick rejection's code is logged.
  const begun = Promise.withResolvers<void>();
  let queue: ReadableStreamDefaultController<Uint8Array>;
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      queue = controller;
    },
    cancel() {
      isCancelled = true;
      leave();
    },
  });
  const unread = (): number => 1 - (queue.desiredSize ?? 0);
  const send = (bytes: Uint8Array): void => {
    if (!isCancelled) queue.enqueue(bytes);
    if (unread() > MOST_UNREAD) leave();
    begun.resolve();
  };
  const timer = setInterval(() => send(keepAlive()), 1000 * SECONDS.keepAlive);

  const terminal: Terminal = {
    isLive: true,
    say: (...lines) => send(writeMessages(lines)),
    left,
    // A closed connection shows only when a write fails, and the first write never does.
    async isStillThere() {
      for (let probes = 0; probes < PROBES.count; probes++) {
        send(keepAlive());
        await sleep(PROBES.milliseconds);
      }
      return !left.aborted && unread() === 0;
    },
  };
  function end(bytes: Uint8Array): void {
    clearInterval(timer);
    send(bytes);
    if (!isCancelled) queue.close();
  }
  return { terminal, end, body: begun.promise.then(() => body) };
}

/** Runs `work`, and sends git its messages as they come, and then its report or its error. */
export async function answerPush(
  { request: { signal }, explain }: GitRequest,
  client: PushClient,
  work: (terminal: Terminal) => Promise<Report>,
): Promise<Response> {
  const leaving = new AbortController();
  const left = leaving.signal;
  const leave = (): void => leaving.abort(rejection("CLIENT_LEFT", 400, "The client has left."));
  if (signal.aborted) leave();
  signal.addEventListener("abort", leave);
  if (!client.sideBand) {
    return work({ isLive: false, say() {}, left, isStillThere: async () => !left.aborted }).then(
      (report) => gitResponse(writeReport(client, report), PUSH_RESULT),
      (error) => refuseOverHttp(explain(error), false),
    );
  }
  const refuse = (error: unknown): Uint8Array => {
    const { code, lines, reasonFor } = explain(error);
    return writeRefusal(client, reasonFor ?? code.toLowerCase().replaceAll("_", " "), lines);
  };
  const { terminal, end, body } = openTerminal(left, leave);
  void work(terminal)
    .then((report) => writeReport(client, report), refuse)
    .then(end);
  return gitResponse(await body, PUSH_RESULT);
}
