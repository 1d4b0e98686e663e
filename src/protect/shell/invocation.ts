/** One start of a program, as the tables in `programs/` see it. */
import type { Analysis } from "./analysis.ts";
import {
  type BranchLoss,
  type Command,
  type Effect,
  type Machine,
  opaque,
  pathFrom,
  type Secret,
  type State,
  type Stream,
  stream,
} from "./model.ts";
import { revealingLines, secretsInEnvironment } from "./variables.ts";

/** What a program does. It gives its output, or nothing if that holds no secret and is not known. */
export type Program = (run: Invocation) => Stream | undefined;

/** Each key holds the names of programs that behave alike, with spaces between them. */
export type Programs = Record<string, Program>;

/** What a program is started with, apart from its words. */
export interface Context {
  state: State;
  input: Stream;
  /** The secrets that variables and substitutions put into its words. */
  carried: Secret[];
  /** The programs whose output was substituted into its words. */
  substituted: string[];
  /** What each `<(…)` among its words gives. */
  pipes: Map<string, Stream>;
}

/** The ways in which one program starts others. */
export interface Starter {
  start(words: string[], context: Context): Stream;
  script(source: string, state: State, input: Stream): Stream;
}

/** What reading a file gives. Only a secret's presence is noted, and never its text. */
export function contentsOf(path: string, state: State, analysis: Analysis): Stream {
  const { machine, listed } = analysis;
  if (/^\/proc\/[^/]+\/environ$/.test(path)) return opaque(secretsInEnvironment(state, machine));
  if (!machine.isSecret(path)) return opaque();
  const lines = listed.has(path) ? revealingLines(path, machine) : undefined;
  return opaque([{ kind: "file", name: path, lines }]);
}

export class Invocation {
  readonly program: string;
  readonly args: string[];
  readonly context: Context;
  readonly state: State;
  readonly input: Stream;
  readonly analysis: Analysis;
  readonly machine: Machine;
  readonly #command: Command;
  readonly #starter: Starter;

  constructor(command: Command, context: Context, analysis: Analysis, starter: Starter) {
    this.program = command.program;
    this.args = command.args;
    this.context = context;
    this.state = context.state;
    this.input = context.input;
    this.analysis = analysis;
    this.machine = analysis.machine;
    this.#command = command;
    this.#starter = starter;
  }

  /** The same invocation with other arguments or another state, as for one of git's subcommands. */
  with(args: string[], state = this.state): Invocation {
    const command = { ...this.#command, args };
    return new Invocation(command, { ...this.context, state }, this.analysis, this.#starter);
  }

  /** Notes that an option, such as git's `-C`, has the program work somewhere else. */
  worksIn(directory: string): void {
    this.#command.directory = directory;
  }

  path(word: string): string {
    return pathFrom(this.state.cwd, word);
  }

  exists(word: string): boolean {
    return this.machine.kind(this.path(word)) !== undefined;
  }

  isDirectory(word: string): boolean {
    return this.machine.kind(this.path(word)) === "directory";
  }

  /** The secrets in these files. `-` is the program's input. */
  read(words: string[]): Secret[] {
    return words.flatMap((word) => {
      const piped =
        word === "-" || word === "/dev/stdin" ? this.input : this.context.pipes.get(word);
      return (piped ?? contentsOf(this.path(word), this.state, this.analysis)).secrets;
    });
  }

  /** The same, for a program that reads its input when it is given no file. */
  readOrInput(words: string[]): Secret[] {
    return this.read(words.length > 0 ? words : ["-"]);
  }

  note(effect: Effect): undefined {
    this.#command.effects.push(effect);
    this.analysis.effects.push(effect);
  }

  loseBranch(kind: BranchLoss["kind"], branch: string | undefined, remote?: string): undefined {
    const { switchedTo } = this.analysis;
    return this.note({ kind, directory: this.state.cwd, remote, branch, switchedTo });
  }

  write(words: string[], kind: "write" | "remove" = "write"): undefined {
    for (const word of words)
      if (word !== "" && word !== "-") this.note({ kind, path: this.path(word) });
  }

  /** Output that lists files, a line for each. */
  listing(paths: () => string[]): Stream {
    const { cwd } = this.state;
    let text: string | undefined;
    return stream(() => {
      text ??= [...this.analysis.sample(paths(), cwd), ""].join("\n");
      return text;
    });
  }

  start(words: string[], changes: Partial<Context> = {}): Stream {
    return this.#starter.start(words, { ...this.context, ...changes });
  }

  script(source: string, state: State, input = this.input): Stream {
    return this.#starter.script(source, state, input);
  }
}
