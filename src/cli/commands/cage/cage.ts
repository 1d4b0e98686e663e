import { type Command, InvalidArgumentError } from "commander";
import { bestEffort } from "../../../cage/best-effort.ts";
import { openSession, recover } from "../../../cage/session.ts";
import { lockWorkspace, makePrivateDirectory } from "../../../cage/state/workspace.ts";
import { type WrapOptions, wrap } from "../../../cage/wrap.ts";
import { HOST_FORMS, type HostPattern, parseHostPattern } from "../../../protect/hosts.ts";
import type { Host } from "../../../server/local/host.ts";
import { LIMITS } from "../../../wire/limits.ts";
import { amount, between, repeated, whole } from "../../kit/flags.ts";
import { example } from "../../kit/help.ts";
import { ownDirectories, ownPaths } from "../../kit/home.ts";
import { printJson } from "../../kit/output.ts";
import { selfCommand } from "../../kit/self.ts";
import type { BoundsOptions } from "./bounded.ts";
import { here, withRuleFlags, withSessionFlags } from "./flags.ts";
import { tell } from "./output.ts";
import { recoveryLines, ringBell, startLines, summaryLines } from "./summary.ts";

/** The directories are made if need be, or the command could make them and plant a secret. */
function ownFiles(): string[] {
  for (const home of ownDirectories()) bestEffort(() => makePrivateDirectory(home));
  return ownPaths();
}

type Options = WrapOptions & BoundsOptions;

function budget(text: string): number {
  const dollars = amount(text);
  if (dollars <= LIMITS.amount) return dollars;
  throw new InvalidArgumentError(`Give at most ${LIMITS.amount} dollars.`);
}

function allowedHost(text: string, earlier: HostPattern[] = []): HostPattern[] {
  const pattern = parseHostPattern(text);
  if (pattern) return [...earlier, pattern];
  throw new InvalidArgumentError(`It ${HOST_FORMS}.`);
}

async function run(words: string[], options: Options, host: Host): Promise<void> {
  const workspace = here();
  using _lock = lockWorkspace(workspace);
  const recovery = await recover(workspace);
  tell(recoveryLines(recovery));
  const session = await openSession(workspace, options);
  session.enforcer.changeLog.onEvent = ringBell;
  await using bounded =
    options.seal || options.budget !== undefined
      ? await (await import("./bounded.ts")).openBoundedRun(
          workspace,
          session,
          words,
          options,
          host,
        )
      : undefined;
  const report = await wrap(session, recovery, words, options, {
    enclosure: bounded?.enclosure,
    self: selfCommand(),
    ownFiles,
    hookWriter: async (...asked) => (await import("./hook.ts")).hookWriter(...asked),
    onStart: (layers, leavingFlag) =>
      tell([
        ...startLines(session, layers),
        ...(bounded?.startLines() ?? []),
        !!leavingFlag && `cage: with ${leavingFlag}, the agent works outside the cage`,
      ]),
  });
  tell(summaryLines(report));
  if (bounded) tell(await bounded.saveRecord(report));
  if (options.json) printJson(report);
  process.exitCode = report.exit_code;
  if (process.env.GATEHOUSE_URL && !bounded)
    await (await import("./anchor.ts")).anchorReport(report);
}

/** Commander would take the first word after `--` for a subcommand, so it never sees those words. */
function wordsAfterDashes(command: Command): string[] {
  const words: string[] = [];
  const parse = command.parseOptions.bind(command);
  command.parseOptions = (args) => {
    const dashes = args.indexOf("--");
    if (dashes === -1 || !args[0]?.startsWith("-")) return parse(args);
    words.push(...args.slice(dashes + 1));
    return parse(args.slice(0, dashes));
  };
  return words;
}

function defineWrap(command: Command, host: Host): void {
  const words = wordsAfterDashes(command);
  example(
    command,
    'gatehouse cage --seal --budget 5 -- claude -p "fix the failing test"',
    "gatehouse cage --isolate --lock-deps --allow-only src -- sh agent.sh",
  );
  withSessionFlags(command)
    .usage("[options] -- <command...>")
    .option("--seal", "hide secrets, write only in the root, and reach only allowed hosts")
    .option("--budget <dollars>", "keep the models' keys outside, and cap what is spent", budget)
    .option(
      "--allow-host <host[:port]>",
      "a host that --seal lets through (repeatable)",
      allowedHost,
    )
    .option("--report-only", "restore nothing, and keep no contents")
    .option("--no-watch", "compare once, when the command has ended")
    .option(
      "--contest-limit <n>",
      "restores of one path before a halt; 0 never halts (default: 3)",
      whole,
    )
    .option(
      "--allow-override <path>",
      "report this path rather than restore it (repeatable)",
      repeated,
    )
    .option("--no-hook", "do not give a coding agent the hook for this run")
    .option("--isolate", "make protected paths read-only, with bubblewrap")
    .option("--hide-secrets", "isolate, hide secret files, and drop credential-like variables")
    .option("--pass-env <name>", "a variable that --hide-secrets keeps (repeatable)", repeated)
    .allowExcessArguments()
    .action(async (options: Options) => {
      if (words.length === 0 || command.args.length > 0) {
        command.error('error: put the command after "--", as in: gatehouse cage -- sh agent.sh');
      }
      if (options.allowHost && !options.seal) {
        command.error("error: --allow-host needs --seal, without which every host can be reached");
      }
      await run(words, { ...options, hideSecrets: options.hideSecrets || options.seal }, host);
    });
}

export function define(command: Command, host: Host): void {
  const subcommand = (name: string, summary: string, typed: string): Command =>
    example(command.command(name).description(summary), `gatehouse cage ${name} ${typed}`);
  const undone = (): Promise<typeof import("./undone.ts")> => import("./undone.ts");

  withRuleFlags(
    subcommand("check", "judge a range of commits by the rules of its base", "--base origin/main"),
  )
    .requiredOption("--base <ref>", "where the range starts, such as origin/main")
    .option("--head <ref>", "where it ends", "HEAD")
    .option("--github", "also print GitHub Actions annotations")
    .action(async (options) => (await import("./check.ts")).check(options));
  withSessionFlags(
    subcommand(
      "watch",
      "ask at the terminal about each change to a protected file",
      "--decision-timeout 60",
    ),
  )
    .option(
      "--decision-timeout <seconds>",
      "how long until silence rejects",
      between(1, 86_400),
      20,
    )
    .option("--no-notify", "show no desktop notification")
    .action(async (options) => (await import("./watch.ts")).watch(options));
  subcommand("suggest", "propose entries for .cage.yaml", "--write")
    .option("--json", "print JSON")
    .option("--write", "save them as .cage.yaml.suggested")
    .option("--force", "replace that file if it exists")
    .action(async (options) => (await import("./suggest.ts")).run(options));
  subcommand("log", "list this repository's runs", "--json")
    .option("--json", "print JSON")
    .action(async (options) => (await undone()).log(options));
  subcommand("diff", "show what a run undid", ".github/workflows")
    .argument("[path...]", "only these files or directories")
    .option("--run <id>", "which run (default: the latest that undid them)")
    .option("--show-secrets", "also show files that may hold secrets")
    .action(async (paths, options) => (await undone()).diff(paths, options));
  subcommand("accept", "put back what a run undid", ".github/workflows/ci.yml")
    .argument("<path...>", "files or directories")
    .option("--run <id>", "which run (default: the latest that undid them)")
    .option("--pick <n>", "which version, as diff numbers them (default: the latest)", whole)
    .action(async (paths, options) => (await undone()).putBack(paths, options));
  // Last, since subcommands inherit some of their parent's settings.
  defineWrap(command, host);
}
