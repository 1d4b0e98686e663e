import { join } from "node:path";
import { isTrusted, readConfig } from "../../../doors/hooks/codex-trust.ts";
import { HOSTS, type HostName } from "../../../doors/hooks/hosts.ts";
import { commandOf } from "../../../doors/hooks/installs.ts";
import { LAYOUTS, OR_DENY } from "../../../doors/hooks/layouts.ts";
import { obstaclesIn } from "../../../doors/hooks/obstacles.ts";
import { isInPlaces } from "../../../doors/hooks/places.ts";
import { type Found, findHandlers, type Settings } from "../../../doors/hooks/settings.ts";
import { workloadTenant } from "../../kit/connect.ts";
import {
  codexConfigFile,
  projectRoot,
  projectSettings,
  settingsReadBy,
  textOf,
  userSettings,
} from "../doors/hook-settings.ts";
import { broken, type Finding, ok } from "./finding.ts";
import { agentsKey } from "./gateway.ts";

const TIMEOUT_MS = 20_000;

/** Runs the installed command as its host would, on a call that it must deny. Says what went wrong. */
async function tryHandler(host: HostName, { handler }: Found): Promise<string | undefined> {
  const event = {
    hook_event_name: LAYOUTS[host].before[0],
    cwd: process.cwd(),
    tool_name: "Write",
    tool_input: { file_path: join(projectRoot(), ".cage.yaml"), content: "" },
  };
  const child = Bun.spawn(["/bin/sh", "-c", String(handler.command ?? handler.bash)], {
    stdin: new Blob([JSON.stringify(event)]),
    stderr: "pipe",
    timeout: TIMEOUT_MS,
  });
  const [answer, complaint] = await Promise.all([child.stdout.text(), child.stderr.text()]);
  if (answer.includes('"deny"') && answer.includes("cage_config")) return undefined;
  return complaint.trim().split("\n")[0] || "it let a write to .cage.yaml through";
}

/** The flags that `hook install --project` writes, with values in which a shell sees only text. */
const PLAIN_FLAGS = /^( --(offline|(url|agent|wait|source) ([\w@%+=:,./-]+|'[^']*')))*$/;

/** A project's settings come with a clone, so any other command in them may be a stranger's. */
function isAsInstalled({ host, self }: Settings, { install, handler }: Found): boolean {
  const line = String(handler.command ?? handler.bash).replace(OR_DENY, "");
  return (
    ["gatehouse", self].includes(install.program) &&
    PLAIN_FLAGS.test(install.flags) &&
    line === commandOf(host, { ...install, places: [] })
  );
}

async function checkCodex(settings: Settings, install: string): Promise<Finding | undefined> {
  const file = codexConfigFile();
  const config = readConfig(await textOf(file), file);
  if (Object(config.features).hooks === false) {
    return broken("Codex's hooks are switched off.", `Remove "hooks = false" from ${file}.`);
  }
  if (!isTrusted(config, settings))
    return broken("Codex does not trust it, and so skips it.", install);
}

/** Undefined for an agent that is neither on the PATH nor has the hook. */
export async function checkHook(host: HostName): Promise<Finding | undefined> {
  const [user, project] = [await userSettings(host), await projectSettings(host)];
  const here = (settings: Settings): Found[] =>
    findHandlers(settings).filter(
      ({ install: { places } }) => places.length === 0 || isInPlaces(process.cwd(), places),
    );
  const install = `Run "gatehouse hook install ${host}" here.`;
  const installed = [user, project].filter((settings) => here(settings).length > 0);
  if (installed.length === 0) {
    return Bun.which(LAYOUTS[host].program)
      ? broken("It has no hook in this repository.", install)
      : undefined;
  }

  for (const settings of installed) {
    for (const found of here(settings)) {
      const fix =
        settings === user ? install : `Run "gatehouse hook install ${host} --project" here.`;
      if (settings.file !== user.file && !isAsInstalled(settings, found)) {
        const detail = `The hook in ${settings.file} is not as Gatehouse writes it here, so it was not run.`;
        return broken(detail, fix);
      }
      const fault = await tryHandler(host, found);
      if (fault) return broken(`The hook in ${settings.file} does not work: ${fault}`, fix);
      if (found.install.flags.includes(" --url") && !agentsKey() && !workloadTenant()) {
        return broken(
          "It asks a gateway, and with no key denies every call.",
          "Set GATEHOUSE_API_KEY to an agent's key.",
        );
      }
    }
  }
  const [obstacle] = (await settingsReadBy(host)).flatMap(obstaclesIn);
  if (obstacle) return broken("The agent's settings may keep the hook from running.", obstacle);
  if (!installed.includes(user)) {
    return broken(
      "Only the project has the hook, and agents skip that in some launches, as from a subdirectory.",
      install,
    );
  }
  return (
    (host === "codex" && (await checkCodex(user, install))) ||
    ok(`The hook in ${user.file} denied a protected write.`)
  );
}

export const HOST_NAMES = Object.keys(HOSTS) as HostName[];
