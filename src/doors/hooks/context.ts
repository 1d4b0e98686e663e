/** The arguments by which a gateway knows a call, and which an approval of it binds. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import { withoutOwnVariables } from "../../protect/secrets.ts";
import { type Command, UNKNOWN, UNSEEN_MACHINE } from "../../protect/shell/model.ts";
import { parseOptions } from "../../protect/shell/options.ts";
import { fromSubcommand } from "../../protect/shell/programs/tools.ts";
import { analyse } from "../../protect/shell/script.ts";
import { classOfTool } from "../../protect/tools.ts";
import { DIRECTORY_FIELDS, type HookEvent } from "./hosts.ts";
import { workTreeOf } from "./places.ts";

interface Place {
  /** The root of the work tree. Null outside one. */
  repository: string | null;
  directory: string;
  /** Also null before the first commit. */
  commit: string | null;
}

export interface HookContext extends Place {
  /** The other repositories in which a shell command works, and the other commits that it pushes. */
  also?: Place[];
}

const isShell = ({ tool }: HookEvent): boolean => classOfTool(tool) === "shell";

async function commitAt(cwd: string, revision: string): Promise<string | null> {
  if (!Bun.which("git")) return null;
  const command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", revision];
  const env = withoutOwnVariables(process.env);
  const git = Bun.spawn(command, { cwd, env, timeout: 2000, stderr: "ignore" });
  const [text, code] = await Promise.all([git.stdout.text(), git.exited]);
  return code === 0 ? text.trim() : null;
}

async function placeOf(directory: string, revision = "HEAD"): Promise<Place> {
  const repository = workTreeOf(directory) ?? null;
  return { repository, directory, commit: repository && (await commitAt(repository, revision)) };
}

/** What a push names as its sources, as `work` is in `git push origin +work:main`. */
function pushedBy({ program, args }: Command): string[] {
  const [verb, ...rest] = program === "git" ? fromSubcommand(program, args) : [];
  if (verb !== "push") return [];
  const refspecs = parseOptions(rest, "-o --push-option").operands.slice(1);
  return refspecs.flatMap((refspec) => refspec.replace(/^\+|:.*/gs, "") || []);
}

/** As in `cd ../other && git push`, a line may act on more than the place where it starts. */
async function otherPlaces(line: string, start: Place): Promise<Place[]> {
  const machine = { ...UNSEEN_MACHINE, home: homedir(), variables: process.env };
  const asked = new Set([`${start.repository}\0HEAD`]);
  const places: Place[] = [];
  for (const command of analyse(line, start.directory, machine).commands) {
    const directory = resolve(command.directory);
    for (const revision of ["HEAD", ...pushedBy(command)]) {
      const key = `${workTreeOf(directory) ?? null}\0${revision}`;
      if (asked.has(key) || key.includes(UNKNOWN)) continue;
      asked.add(key);
      const place = await placeOf(directory, revision);
      const isKnown = ({ repository, commit }: Place): boolean =>
        repository === place.repository && commit === place.commit;
      if (place.commit && ![start, ...places].some(isKnown)) places.push(place);
    }
  }
  return places;
}

export async function contextOf(event: HookEvent): Promise<HookContext> {
  const named = isShell(event) ? DIRECTORY_FIELDS.map((name) => event.input[name]) : [];
  const directory = resolve(event.cwd, named.find((value) => typeof value === "string") ?? "");
  const start = await placeOf(directory);
  const { command } = event.input;
  const also =
    isShell(event) && typeof command === "string" ? await otherPlaces(command, start) : [];
  return also.length > 0 ? { ...start, also } : start;
}

/** A shell call's description changes nothing, and a model words it anew when it retries. */
export function argumentsOf(event: HookEvent, hook_context: HookContext): Record<string, unknown> {
  // It would be replaced, and so would reach the tool without rules or reviewers having seen it.
  if ("hook_context" in event.input)
    throw new Error('A tool\'s input must not hold "hook_context"');
  const { description: _, ...meant } = event.input;
  return { ...(isShell(event) ? meant : event.input), hook_context };
}
