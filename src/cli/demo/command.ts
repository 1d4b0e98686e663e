import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { example } from "../kit/help.ts";
import { paint, print } from "../kit/output.ts";
import { demoFailed, Sandbox } from "./sandbox.ts";
import { setUp } from "./setup.ts";
import { STEPS } from "./story.ts";

const PAUSE_MILLISECONDS = 2000;

async function play(yes: boolean, signal: AbortSignal): Promise<void> {
  await using sandbox = new Sandbox(signal);
  print([
    "The agent and its model are scripts. The cage, the gateway, the git broker and the console are real.",
    `They run offline, in ${sandbox.root}, which goes at the end.`,
  ]);
  const stage = { sandbox, yes, keys: await setUp(sandbox) };
  for (const [index, [title, step]] of STEPS.entries()) {
    print(["", paint("bold", `${index + 1}. ${title}`)]);
    if (process.stdout.isTTY && !yes && index > 0)
      await sleep(PAUSE_MILLISECONDS, null, { signal });
    await step(stage);
  }
}

async function demo({ yes = false }): Promise<void> {
  if (!Bun.which("git")) throw demoFailed("it needs git. Install that, and try again.");
  const stopping = new AbortController();
  // Not an exit on the spot, which would leave the gateway and the directory behind.
  const stopAs = (signal: keyof typeof constants.signals) => (): void => {
    process.exitCode ??= 128 + constants.signals[signal];
    stopping.abort();
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    process.on(signal, stopAs(signal));
  }
  process.stdout.on("error", stopAs("SIGPIPE"));
  try {
    await play(yes, stopping.signal);
  } catch (error) {
    if (stopping.signal.aborted) return;
    throw error;
  } finally {
    process.stdin.destroy();
  }
  print([
    "",
    "The demo has cleaned up. To go on with an agent of your own:",
    "   gatehouse cage --seal --budget 5 -- COMMAND    in any repository, with no server",
    "   gatehouse serve                                for a team's rules, approvals and ledger",
  ]);
}

export function define(command: Command): void {
  example(command, "gatehouse demo")
    .option("-y, --yes", "approve the push without asking, and do not pause between steps")
    .action(demo);
}
