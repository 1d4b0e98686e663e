/**
 * The types for working out what a shell command would do. Nothing is run: `script.ts` walks the
 * parsed command, and the tables in `programs/` say what each program does with its arguments.
 */

/** Stands for text that only running the command would tell, such as the output of `date`. */
export const UNKNOWN = "\ufffd";

/** No system opens a longer path, so a longer word names no file. */
export const LONGEST_PATH = 4096;

export interface ListedPath {
  /** Relative to the directory that was listed. */
  path: string;
  isDirectory: boolean;
}

/** The computer that a command would run on. Every path is absolute. */
export interface Machine {
  home: string;
  variables: Record<string, string | undefined>;
  kind(path: string): "file" | "directory" | undefined;
  names(directory: string): string[];
  /** What lies below a directory, nearest first, without installed packages and git's objects. */
  below(directory: string): ListedPath[];
  /** The start of a file's text. */
  read(path: string): string | undefined;
  /** Whether a file is secret. A path that a listing gave is judged without following links. */
  isSecret(path: string, isListed?: boolean): boolean;
  /** The lines that a git command prints, or none if it fails. It must change nothing. */
  git(directory: string, args: string[]): string[];
  fitsGlob(glob: string, text: string): boolean;
  /** Gives undefined for a regular expression that cannot be tried in linear time. */
  compile(pattern: string, ignoresCase: boolean): ((line: string) => boolean) | undefined;
  /** Told of all work done, where a word is one step. It may throw to end the analysis. */
  spend(steps: number): void;
}

/** A computer of which nothing is known, for judging a command by its text alone. */
export const UNSEEN_MACHINE: Machine = {
  home: "~",
  variables: {},
  kind: () => undefined,
  names: () => [],
  below: () => [],
  read: () => undefined,
  isSecret: () => false,
  git: () => [],
  fitsGlob: () => false,
  compile: () => undefined,
  spend: () => undefined,
};

export interface Secret {
  /** `login` is a credential that a program such as `gh auth token` prints. */
  kind: "file" | "variable" | "login";
  /** The file's path, the variable's name, or the command. */
  name: string;
  /**
   * Set where the command only came across the secret, as a search does. These lines give it away,
   * so a filter that passes none of them makes it harmless.
   */
  lines?: string[];
}

/** What flows through a pipe or a substitution. */
export interface Stream {
  /** A function, since listing a tree is costly and most output is never used. */
  text(): string;
  secrets: Secret[];
  /** The programs whose output it holds. */
  programs: string[];
}

export type Effect =
  | { kind: "reveal"; secret: Secret }
  /** To `remove` a directory is to remove all that it holds. */
  | { kind: "write" | "remove"; path: string }
  | { kind: "skip_hooks"; how: string }
  | { kind: "interactive"; program: string }
  /** It runs, as code, what another program gives it. */
  | { kind: "runs_input" }
  | BranchLoss;

/** A force-push, or the deletion of a branch. */
export interface BranchLoss {
  kind: "force_push" | "delete_remote_branch" | "delete_local_branch";
  directory: string;
  remote: string | undefined;
  /** A name, `HEAD` for the branch in use, `*` for many, or undefined where git's settings choose. */
  branch: string | undefined;
  /** The branch that the command itself has switched to by then. */
  switchedTo: string | undefined;
}

/** A program that would be started. A wrapper such as `sudo` is one, and what it starts is another. */
export interface Command {
  program: string;
  args: string[];
  /** Where it works. */
  directory: string;
  /** The programs whose output it is given, through a pipe or a substitution. */
  fedBy: string[];
  effects: Effect[];
}

export interface Value {
  /** One item, unless the variable is an array. */
  items: string[];
  secrets: Secret[];
}

/** What a shell remembers between commands. A subshell gets a copy. */
export interface State {
  cwd: string;
  previousCwd: string;
  pushedDirectories: string[];
  /** Those that the command itself has set. They hide the machine's. */
  variables: Record<string, Value | undefined>;
  /** False under `env -i`. */
  inheritsVariables: boolean;
  /** Under `set -x`, a shell prints each command with its variables filled in. */
  isTraced?: boolean;
}

export const stream = (text: string | (() => string), secrets: Secret[] = []): Stream => ({
  text: typeof text === "string" ? () => text : text,
  secrets,
  programs: [],
});

/** The output of a program whose text cannot be told. */
export const opaque = (secrets: Secret[] = []): Stream => stream(UNKNOWN, secrets);

/** The input of a command that nothing is piped to. An agent can type into it later. */
export const TERMINAL: Stream = opaque();

/** The list without repeats, so that passing a secret around cannot make it grow. */
export const distinct = <Item>(items: Item[]): Item[] => [...new Set(items)];

export function joined(streams: Stream[]): Stream {
  if (streams.length === 1) return streams[0] as Stream;
  return {
    text: () => streams.map((one) => one.text()).join(""),
    secrets: distinct(streams.flatMap((one) => one.secrets)),
    programs: distinct(streams.flatMap((one) => one.programs)),
  };
}

export function subshell(state: State): State {
  return { ...state, variables: Object.create(state.variables) };
}

/** Not normalised: after a link, `..` does not undo the segment before it. */
export function pathFrom(directory: string, path: string): string {
  return path.startsWith("/") ? path : `${directory}/${path}`;
}

export function nameOf(path: string): string {
  return path.split("/").findLast(Boolean) ?? "";
}
