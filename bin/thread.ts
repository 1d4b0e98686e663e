/** A local database on a thread of its own, so that requests are decided while it signs and commits. */
import type { KeyObject } from "node:crypto";
import { parentPort, Worker, workerData } from "node:worker_threads";
import { messageOf } from "../src/base/errors.ts";
import { signerOf } from "../src/proof/signer.ts";
import type { Database, Rows, Statement } from "../src/store/database.ts";
import { NO_CHECKPOINTS } from "../src/store/drivers/file.ts";
import { inPlaceIfQuick } from "../src/store/drivers/in-place.ts";
import { sharingCommits } from "../src/store/drivers/sharing.ts";
import { type Signed, signEntries } from "../src/store/sign-entries.ts";

type Question =
  | { statements: Statement[]; mode: "read" | "write" }
  | { texts: string[]; kid: string; privateKey: KeyObject; prev: string | null }
  | "close";
type Answer = Rows[] | Signed[];
type Reply = Answer | { error: string };

/**
 * The module at `entry` must call `answerBatches`. `openHere` gives a second connection, for the
 * batches that are quicker to run in place. It must use the same library as the thread.
 */
export function openOnThread(
  entry: URL,
  path: string,
  openHere?: (path: string, pragmas: string[]) => Database,
): Database {
  const worker = new Worker(entry, { workerData: path });
  const waiting: PromiseWithResolvers<Answer>[] = [];
  let failure: Error | undefined;
  const end = (cause: Error): void => {
    failure ??= cause;
    for (const { reject } of waiting.splice(0)) reject(failure);
  };
  worker.on("error", end);
  worker.on("exit", () => end(new Error("The database is closed")));
  worker.on("message", (reply: Reply) => {
    const asker = waiting.shift();
    if (waiting.length === 0) worker.unref();
    if (Array.isArray(reply)) asker?.resolve(reply);
    else asker?.reject(new Error(reply.error));
  });

  // An idle thread must not keep a command from ending.
  worker.unref();

  const ask = async <Expected extends Answer>(question: Question): Promise<Expected> => {
    if (failure) throw failure;
    const asker = Promise.withResolvers<Answer>();
    worker.postMessage(question);
    if (waiting.push(asker) === 1) worker.ref();
    return asker.promise as Promise<Expected>;
  };
  const thread: Database = {
    batch: (statements, mode) => ask({ statements, mode }),
    signOnThread: (texts, { kid, privateKey }, prev) => ask({ texts, kid, privateKey, prev }),
    close: () => void ask("close").catch(() => {}),
  };
  return sharingCommits(
    openHere ? inPlaceIfQuick(thread, () => openHere(path, [NO_CHECKPOINTS])) : thread,
  );
}

/** Replies in the order asked. Closing ends the thread. */
export function answerBatches(open: (path: string) => Database): void {
  const database = open(workerData);
  const work = async (question: Exclude<Question, "close">): Promise<Answer> => {
    if ("statements" in question) return database.batch(question.statements, question.mode);
    return signEntries(question.texts, signerOf(question.kid, question.privateKey), question.prev);
  };
  const answer = async (question: Question): Promise<void> => {
    if (question === "close") {
      database.close();
      return parentPort?.close();
    }
    const failed = (error: unknown): Reply => ({ error: messageOf(error) });
    parentPort?.postMessage(await work(question).catch(failed));
  };
  let turn = Promise.resolve();
  parentPort?.on("message", (question: Question) => {
    turn = turn.then(() => answer(question));
  });
}
