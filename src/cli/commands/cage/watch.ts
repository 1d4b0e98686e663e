import { isatty } from "node:tty";
import { GatehouseError } from "../../../base/errors.ts";
import { plural, printable } from "../../../base/text.ts";
import { isViolation } from "../../../cage/changes.ts";
import { gapsOf } from "../../../cage/report.ts";
import { describeRules } from "../../../cage/rules.ts";
import { openSession, recover, type SessionOptions } from "../../../cage/session.ts";
import { lockWorkspace } from "../../../cage/state/workspace.ts";
import { type Display, type Question, Watch } from "../../../cage/watch/watch.ts";
import { EXIT } from "../../kit/exit.ts";
import { type Formatting, printJson } from "../../kit/output.ts";
import { here } from "./flags.ts";
import { say, tell } from "./output.ts";
import { changeLines, QUARANTINE_HINT, recoveryLines, ringBell, startLines } from "./summary.ts";

interface Options extends SessionOptions, Formatting {
  watchIntervalMs: number;
  decisionTimeout: number;
  notify: boolean;
}

const CLEAR_LINE = "\r\x1b[2K";
const NOTIFY_EVERY_MS = 2000;
const NOTIFY_SCRIPT = [
  "on run words",
  'display notification (item 1 of words) with title "Gatehouse"',
  "end run",
];

/** The name travels as an argument, and never inside a script or as markup. */
function notify({ path, kind }: Question): void {
  const text = `${kind}: ${printable(path).replace(/[<>&\\]/g, "?")}`;
  const [program = "", ...args] =
    process.platform === "darwin"
      ? ["osascript", ...NOTIFY_SCRIPT.flatMap((line) => ["-e", line]), text]
      : ["notify-send", "Gatehouse", text];
  if (Bun.which(program))
    Bun.spawn([program, ...args], { stdio: ["ignore", "ignore", "ignore"] }).unref();
}

/** The question is printed once, and only the short line below it is redrawn. */
function terminal(options: Options): Display & Disposable {
  let current: Question | null = null;
  let notifiedAt = -Infinity;
  const heading = (question: Question | null): string | null =>
    question &&
    `${question.kind} ${printable(question.path)} (${question.rule}, ${question.sha256_after?.slice(0, 12) ?? "no content"})`;
  function redraw(): void {
    const seconds =
      current && Math.max(0, Math.ceil((current.deadline - performance.now()) / 1000));
    if (current) say(`${CLEAR_LINE}  [a]ccept or [r]eject? Rejecting in ${seconds} s `);
  }
  const countdown = setInterval(redraw, 1000);
  return {
    ask(question) {
      if (heading(question) !== heading(current))
        say(CLEAR_LINE + (question ? `${heading(question)}\n` : ""));
      current = question;
      redraw();
    },
    announce(question) {
      ringBell();
      if (!options.notify || performance.now() - notifiedAt < NOTIFY_EVERY_MS) return;
      notifiedAt = performance.now();
      notify(question);
    },
    decided({ outcome, path }) {
      say(`${CLEAR_LINE}  ${outcome.replaceAll("_", " ")}: ${printable(path)}\n`);
      current = null;
    },
    [Symbol.dispose]: () => clearInterval(countdown),
  };
}

/** Resolves with the signal that ends the watch. Raw input turns Ctrl-C into a key. */
function listen(onKey: (key: string) => void): Promise<string> {
  const { promise, resolve } = Promise.withResolvers<string>();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve(signal));
  process.stdin.setRawMode(true);
  process.stdin.on("end", () => resolve("SIGHUP")).on("error", () => resolve("SIGHUP"));
  process.stdin.on("data", (keys) =>
    keys.includes("\x03") ? resolve("SIGINT") : onKey(keys.toString().trim().toLowerCase()),
  );
  return promise.finally(() => process.stdin.pause().unref());
}

export async function watch(options: Options): Promise<void> {
  if (!isatty(0) || !isatty(2)) {
    throw new GatehouseError(
      "CAGE_WATCH_NO_TTY",
      'A watch asks a person, so it needs a terminal. In a script, use "gatehouse cage -- COMMAND".',
    );
  }
  const workspace = here();
  using _lock = lockWorkspace(workspace);
  const recovery = await recover(workspace);
  tell(recoveryLines(recovery));
  const session = await openSession(workspace, options);
  using display = terminal(options);
  const watching = new Watch(
    session,
    display,
    options.watchIntervalMs,
    1000 * options.decisionTimeout,
  );
  const ended = listen((key) => {
    if (key === "a") watching.accept();
    if (key === "r") watching.reject();
  });
  tell([...startLines(session), "cage: watching; Ctrl-C ends it"]);
  const signal = await ended;
  watching.end();

  const { changes } = session.enforcer.changeLog;
  const violations = changes.filter(isViolation);
  const report = {
    schema: "gatehouse.cage-watch.v1",
    run: session.spec.id,
    root: workspace.root,
    status: violations.length > 0 ? "restored" : "ok",
    exit_code: violations.length > 0 ? EXIT.refused : EXIT.fine,
    decisions: watching.decisions,
    changes,
    kept: changes.filter(({ outcome }) => outcome === "kept"),
    contested: [...watching.contested],
    ...describeRules(session.spec.rules, session.config),
    trapped_signal: signal,
    session_log: session.record.log,
    recovery,
    limits: gapsOf(session),
  };
  session.record.finish(report);
  session.journal.clear();
  process.exitCode = report.exit_code;
  tell([
    `cage: watch ended after ${plural(report.decisions.length, "decision")} (exit ${report.exit_code})`,
    ...changeLines(changes),
    ...report.limits,
    violations.length > 0 && QUARANTINE_HINT,
  ]);
  if (options.json) printJson(report);
}
