/** What is gathered while one command line is walked, and the bounds on that work. */
import type { Function as ShellFunction } from "unbash";
import { LIMITS } from "../../wire/limits.ts";
import { builtinRule } from "../builtin.ts";
import {
  type Command,
  type Effect,
  type Machine,
  pathFrom,
  type Secret,
  type Stream,
  TERMINAL,
} from "./model.ts";

/** This many characters of text cost as much as one word. */
const CHARACTERS_PER_STEP = 128;
/** Of a long listing, this many protected or secret files are followed, and as many others. */
const SAMPLE_SIZE = 40;

/** The command is too long or too deep to be judged. The message quotes nothing of it. */
export class TooLarge extends Error {}

export class Analysis {
  readonly commands: Command[] = [];
  readonly effects: Effect[] = [];
  readonly functions = new Map<string, ShellFunction>();
  /** The paths that a wildcard or a listing gave, and that the command did not spell out. */
  readonly listed = new Set<string>();
  /** What redirections have put into files, such as a script or a patch that is used next. */
  readonly written = new Map<string, Stream>();
  /** The branch that the command has switched to. A subshell does not undo that. */
  switchedTo: string | undefined;
  /** Whether the line is valid Bash. The parser reads on after a fault, as far as it can. */
  isValid = true;
  readonly machine: Machine;
  #steps = 0;
  #depth = 0;

  constructor(machine: Machine) {
    this.machine = machine;
  }

  /** Counts one word, and any text that is made or read for it. */
  step(characters = 0): void {
    const steps = 1 + characters / CHARACTERS_PER_STEP;
    this.machine.spend(steps);
    this.#steps += steps;
    if (this.#steps > LIMITS.commandSteps) {
      throw new TooLarge("The command is too long to be judged. Split it");
    }
  }

  nested<Result>(work: () => Result): Result {
    if (++this.#depth > LIMITS.commandDepth) {
      throw new TooLarge("The command is nested too deeply to be judged");
    }
    const result = work();
    this.#depth--;
    return result;
  }

  /** Counts an output's text each time that it is used, since a pipeline can double it at each stage. */
  metered(output: Stream): Stream {
    if (output === TERMINAL) return output;
    this.step(output.secrets.length + output.programs.length);
    let text: string | undefined;
    const once = (): string => {
      text ??= output.text();
      this.step(text.length);
      return text;
    };
    return { ...output, text: once };
  }

  reveal(secrets: Secret[]): void {
    this.step(secrets.length);
    for (const secret of secrets) this.effects.push({ kind: "reveal", secret });
  }

  /**
   * Shortens a listing, so that a loop over a large tree is quick to judge. It keeps the protected
   * and secret files, and one of the others for each directory and extension.
   */
  sample(paths: string[], cwd: string): string[] {
    let kept = paths;
    if (paths.length > SAMPLE_SIZE) {
      const matters = (path: string): boolean =>
        builtinRule(path.replace(`${cwd}/`, "").replace(/^\.\//, "")) !== undefined ||
        this.machine.isSecret(pathFrom(cwd, path), true);
      const kindOf = (path: string): string =>
        path.slice(0, path.lastIndexOf("/") + 1) + path.slice(path.lastIndexOf("."));
      const others = new Map(paths.map((path) => [kindOf(path), path])).values();
      kept = [...paths.filter(matters).slice(0, SAMPLE_SIZE), ...[...others].slice(0, SAMPLE_SIZE)];
    }
    for (const path of kept) this.listed.add(pathFrom(cwd, path));
    return kept;
  }
}
