import { readFileSync } from "node:fs";
import { isatty } from "node:tty";
import type { Command } from "commander";
import { GatehouseError } from "../../../base/errors.ts";
import { hooksPathIn, inspectRepository } from "../../../cage/git/repository.ts";
import { ambientGit, gitLines } from "../../../cage/git/run.ts";
import { openPushChecker } from "../../../cage/push/checker.ts";
import { serveHelper } from "../../../cage/push/helper.ts";
import { installGuard, uninstallGuard } from "../../../cage/push/install.ts";
import { explainRefusal, parseHookInput, type Update } from "../../../cage/push/judge.ts";
import { judgeLastingPush } from "../../../cage/push/lasting.ts";
import { receivePush } from "../../../cage/seal/git-receive.ts";
import { EXIT } from "../../kit/exit.ts";
import { example } from "../../kit/help.ts";
import { print } from "../../kit/output.ts";
import { selfCommand } from "../../kit/self.ts";

function workTree(): string {
  return gitLines(ambientGit(), ["rev-parse", "--show-toplevel"])[0] ?? "";
}

function hookInput(): string {
  return isatty(0) ? "" : readFileSync(0, "utf8");
}

/** A hook manager may have consumed git's input. The pre-commit framework then sets variables. */
function outgoing(): Update[] {
  const input = hookInput();
  if (input.trim() !== "") return parseHookInput(input);
  const { PRE_COMMIT_TO_REF, PRE_COMMIT_LOCAL_BRANCH, PRE_COMMIT_REMOTE_BRANCH } = process.env;
  return [
    {
      ref: PRE_COMMIT_REMOTE_BRANCH || "HEAD",
      id: PRE_COMMIT_TO_REF || PRE_COMMIT_LOCAL_BRANCH || "HEAD",
    },
  ];
}

async function prePush(remote: string | undefined, address: string | undefined): Promise<void> {
  const url = address || remote || process.env.PRE_COMMIT_REMOTE_URL;
  if (!url) {
    throw new GatehouseError(
      "CAGE_PUSH_INVALID",
      `Pass on the hook's arguments: gatehouse guard pre-push "$@"`,
    );
  }
  const root = workTree();
  const violations = await judgeLastingPush({ ...ambientGit(), cwd: root }, root, url, outgoing());
  if (violations.length === 0) return;
  process.stderr.write(explainRefusal(violations));
  process.exitCode = EXIT.refused;
}

export function define(command: Command): void {
  example(command, "gatehouse guard install");
  example(command.command("install"), "gatehouse guard install")
    .description("add a pre-push hook that refuses commits touching protected paths")
    .action(async () => {
      const { repository, settings } = await inspectRepository(workTree());
      const hook = installGuard(repository, hooksPathIn(settings), selfCommand());
      print([`Pushes are now guarded by ${hook}.`]);
    });
  example(command.command("uninstall"), "gatehouse guard uninstall")
    .description("remove that hook, and put back the one that it kept")
    .action(async () => {
      const { repository } = await inspectRepository(workTree());
      const wasThere = uninstallGuard(repository);
      const none =
        'No hook from "gatehouse guard install" is here. If you added the guard to a hook manager, remove it there.';
      print([wasThere ? "Removed the push guard." : none]);
    });
  example(command.command("pre-push"), 'gatehouse guard pre-push "$@"    # in .husky/pre-push')
    .description("judge one push, from a pre-push hook or a hook manager")
    .argument("[remote]", "the hook's first argument")
    .argument("[url]", "its second")
    .action(prePush);

  // Git runs this one outside a seal.
  command.command("sealed-push <file>", { hidden: true }).action((file: string) => {
    if (!receivePush(file, hookInput())) process.exitCode = EXIT.refused;
  });
  // Git runs these two from inside a cage.
  command
    .command("session-helper <directory> <remote> <url>", { hidden: true })
    .action((directory: string, _: string, url: string) =>
      serveHelper(openPushChecker(directory), url),
    );
  command
    .command("session-hook <directory> <remote> <url>", { hidden: true })
    .action((directory: string, _: string, url: string) => {
      if (!openPushChecker(directory).allows(url, parseHookInput(hookInput())))
        process.exitCode = EXIT.refused;
    });
}
