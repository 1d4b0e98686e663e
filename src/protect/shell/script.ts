/**
 * Walks a parsed command line in the order that a shell would run it. Every branch is taken, since
 * which one would run cannot be told.
 */
import type {
  Assignment,
  ParsedScript,
  Redirection,
  Command as SimpleCommand,
  SyntaxNode,
  While,
} from "unbash";
import { ifMissing, missingFile } from "./absence.ts";
import { Analysis } from "./analysis.ts";
import { type Context, Invocation, type Starter } from "./invocation.ts";
import {
  type Command,
  distinct,
  joined,
  type Machine,
  nameOf,
  opaque,
  type State,
  type Stream,
  stream,
  subshell,
  TERMINAL,
  UNKNOWN,
} from "./model.ts";
import { programNamed } from "./programs/index.ts";
import { type Redirected, redirect } from "./redirections.ts";
import { parseScript, requireWhole } from "./syntax.ts";
import { plainValue } from "./variables.ts";
import { Expander } from "./words.ts";

const NOTHING = stream("");

class Walker implements Starter {
  readonly #analysis: Analysis;
  /** The functions that are being walked. One that calls itself is followed only once. */
  readonly #calling = new Set<string>();

  constructor(analysis: Analysis) {
    this.#analysis = analysis;
  }

  script(source: string, state: State, input: Stream): Stream {
    const analysis = this.#analysis;
    const parsed = parseScript(source, analysis);
    // Text that a program is only thought to run may be no command at all, so its faults do not count.
    if (analysis.commands.length === 0 && parsed.errors?.length) analysis.isValid = false;
    return this.#walk(parsed, state, input);
  }

  start([first, ...args]: string[], context: Context): Stream {
    if (first === undefined) return NOTHING;
    const analysis = this.#analysis;
    for (const arg of [first, ...args]) analysis.step(arg.length);
    const fedBy = distinct([...context.input.programs, ...context.substituted]);
    const command: Command = {
      program: nameOf(first),
      args,
      directory: context.state.cwd,
      fedBy,
      effects: [],
    };
    analysis.commands.push(command);
    const run = new Invocation(command, context, analysis, this);
    const output = analysis.nested(() => programNamed(command.program)(run)) ?? opaque();
    if (output === TERMINAL) return output;
    const programs = distinct([...fedBy, ...output.programs, command.program]);
    return { ...output, secrets: distinct(output.secrets), programs };
  }

  #expander(state: State): Expander {
    const substitute = (script: ParsedScript): Stream => {
      // The library parses a substitution only once it is looked at.
      this.#analysis.step(4 * (script.end - script.pos));
      return this.#walk(requireWhole(script), subshell(state), NOTHING);
    };
    return new Expander(this.#analysis, state, substitute);
  }

  #redirect(redirections: readonly Redirection[], state: State, input: Stream): Redirected {
    return redirect(redirections, input, state, this.#analysis, () => this.#expander(state));
  }

  #walk(node: SyntaxNode, state: State, input: Stream): Stream {
    const analysis = this.#analysis;
    analysis.step();
    return analysis.metered(analysis.nested(() => this.#output(node, state, input)));
  }

  #output(node: SyntaxNode, state: State, input: Stream): Stream {
    const analysis = this.#analysis;
    const each = (nodes: readonly (SyntaxNode | undefined)[], within = state): Stream =>
      joined(nodes.flatMap((one) => (one ? [this.#walk(one, within, input)] : [])));

    switch (node.type) {
      case "Command":
        return this.#simple(node, state, input);
      case "Script":
      case "CompoundList":
        return each(node.commands);
      case "AndOr": {
        const [test, next, ...rest] = node.commands;
        const tested = each([test]);
        const file = test && missingFile(test, node.operators[0] === "&&", analysis);
        return joined([tested, ifMissing(file, analysis, () => each([next])), each(rest)]);
      }
      case "Statement":
        return this.#output(node.command, node.background ? subshell(state) : state, input);
      case "Pipeline": {
        // `time cd src` and `! cd src` are pipelines of one command, which stays in this shell.
        if (node.commands.length === 1) return each(node.commands);
        return node.commands.reduce((piped, one) => this.#walk(one, subshell(state), piped), input);
      }
      case "Redirected": {
        const redirected = this.#redirect(node.redirects, state, input);
        return redirected.deliver(this.#walk(node.command, state, redirected.input));
      }
      case "Subshell":
      case "Coproc":
        return each([node.body], subshell(state));
      case "BraceGroup":
        return each([node.body]);
      case "If": {
        const tested = each([node.clause]);
        const test = node.clause.commands.at(-1)?.command;
        const file = test && missingFile(test, true, analysis);
        const then = ifMissing(file, analysis, () => each([node.then]));
        return joined([tested, then, each([...node.elif, node.else])]);
      }
      case "Elif":
        return each([node.clause, node.then]);
      case "While":
        return this.#loop(node, state, input);
      case "For":
      case "Select": {
        const expander = this.#expander(state);
        const items =
          node.wordlist?.flatMap((word) => expander.fields(word)) ?? state.variables["@"]?.items;
        const rounds = (items?.length ? items : [UNKNOWN]).map((item) => {
          state.variables[node.name.value] = { items: [item], secrets: expander.secrets };
          return each([node.body]);
        });
        return joined(rounds);
      }
      case "ArithmeticFor":
        for (const sum of [node.initialize, node.test, node.update]) each([sum]);
        return each([node.body]);
      case "Case":
        each([node.word, ...node.items.flatMap((item) => item.pattern)]);
        return each(node.items.map((item) => item.body));
      case "Function":
        analysis.functions.set(node.name.value, node);
        // An agent's shell may outlive the command, and call the function later.
        this.#call(node.name.value, [UNKNOWN], subshell(state), NOTHING);
        return NOTHING;
      default:
        this.#expander(state).visit(node);
        return NOTHING;
    }
  }

  /** A loop that reads its input is walked for each line, and any other once. */
  #loop({ clause, body }: While, state: State, input: Stream): Stream {
    const test = clause.commands[0]?.command;
    const first = test?.type === "AndOr" ? test.commands[0] : test;
    const reads = first?.type === "Command" && first.name?.value === "read";
    const lines = reads ? input.text().trimEnd().split("\n") : [];
    const rounds = (reads ? lines.map((line) => stream(line, input.secrets)) : [input]).map((one) =>
      joined([this.#walk(clause, state, one), this.#walk(body, state, reads ? NOTHING : input)]),
    );
    return joined(rounds);
  }

  #assign({ name, value, append }: Assignment, from: State, to: State): string {
    const expander = this.#expander(from);
    const before = append ? (to.variables[name]?.items ?? []) : [];
    const items =
      value.type === "ArrayValue"
        ? [...before, ...value.elements.flatMap((word) => expander.fields(word))]
        : [before.join("") + expander.text(value)];
    this.#analysis.step(8 * items.length);
    to.variables[name] = { items, secrets: expander.secrets };
    if (from.isTraced) this.#analysis.reveal(expander.secrets);
    return name;
  }

  #simple(node: SimpleCommand, outer: State, given: Stream): Stream {
    const expander = this.#expander(outer);
    const words = [...(node.name ? [node.name] : []), ...node.args].flatMap((arg) =>
      arg.type === "Word" ? expander.fields(arg) : [this.#assign(arg, outer, outer)],
    );
    const { input, deliver } = this.#redirect(node.redirects, outer, given);
    const assignments = node.prefix.filter((item) => item.type === "Assignment");
    // An assignment before a program holds only for it. `read` sets this shell's variables even so.
    const isOwn = assignments.length > 0 && words.length > 0 && words[0] !== "read";
    const state = isOwn ? subshell(outer) : outer;
    for (const assignment of assignments) this.#assign(assignment, state, state);

    const [name, ...args] = words;
    // A redirection with no program gives the file's text, as in `$(<file)`.
    if (name === undefined) return deliver(input === given ? NOTHING : input);
    const { secrets: carried, programs: substituted, pipes } = expander;
    if (state.isTraced) this.#analysis.reveal(carried);
    const output =
      this.#call(name, args, state, input) ??
      this.start(words, { state, input, carried, substituted, pipes });
    return deliver(output);
  }

  /** Undefined if there is no such function, or if it is already being walked. */
  #call(name: string, args: string[], state: State, input: Stream): Stream | undefined {
    const definition = this.#analysis.functions.get(name);
    if (!definition || this.#calling.has(name)) return undefined;
    const callers = state.variables["@"];
    this.#calling.add(name);
    state.variables["@"] = plainValue(...args);
    const output = this.#walk(definition.body, state, input);
    state.variables["@"] = callers;
    this.#calling.delete(name);
    return output;
  }
}

/**
 * What a command line would run and do, if it were started in `cwd`.
 * @throws if it is too long or too deeply nested to be judged.
 */
export function analyse(source: string, cwd: string, machine: Machine): Analysis {
  const analysis = new Analysis(machine);
  const state: State = {
    cwd,
    previousCwd: cwd,
    pushedDirectories: [],
    variables: Object.create(null),
    inheritsVariables: true,
  };
  analysis.reveal(new Walker(analysis).script(source, state, TERMINAL).secrets);
  return analysis;
}
