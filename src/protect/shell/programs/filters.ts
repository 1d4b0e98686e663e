/** Programs that print or rewrite text, some of which can show a file's names without its values. */
import type { Invocation, Programs } from "../invocation.ts";
import { opaque, type Secret, type Stream, stream, TERMINAL } from "../model.ts";
import { parseOptions } from "../options.ts";
import { secretsInEnvironment } from "../variables.ts";
import { HARMLESS_PREFIX } from "../words.ts";

/** For a program that passes lines on as they are, so that a list of files stays one. */
function passOn(run: Invocation, files: string[]): Stream {
  if (files.length === 0) return run.input;
  return opaque(run.read(files));
}

/** Hiding what follows `=` makes settings harmless, but not a private key or a token on its own. */
function namesOnly(run: Invocation, files: string[]): Stream {
  const secrets = run.readOrInput(files);
  return opaque(
    secrets.filter(({ kind, name, lines }) =>
      kind === "file" ? !/env|vars|npmrc|credentials$|config$/.test(name) : !lines,
    ),
  );
}

/** The first field of lines. Before `=` stands a setting's name, and before `:` the file that a search found. */
function firstField(run: Invocation, files: string[], delimiter: string | undefined): Stream {
  if (delimiter === "=") return namesOnly(run, files);
  const isHidden = ({ name, lines }: Secret): boolean =>
    delimiter === ":" && !!lines?.every((line) => name.endsWith(line.split(":", 1)[0] || line));
  return opaque(run.readOrInput(files).filter((secret) => !isHidden(secret)));
}

/** A substitution for every line, whose match runs from the `=` to the line's end. */
const HIDES_VALUES =
  /^s(\W)(?:\^?\\?\([^()]{1,40}\)[*+]?)?(?:\\?\()?=(?:\\?\))?\.(?:\*|\\?\+)\$?\1(?!.{0,80}&)/;

export const FILTERS: Programs = {
  cat: (run) => passOn(run, parseOptions(run.args).operands),
  "head tail"(run) {
    const { operands, values } = parseOptions(run.args, "-n -c --lines --bytes");
    const isPrefix = /^\d+$/.test(values("-c")[0] ?? "") && Number(values("-c")) <= HARMLESS_PREFIX;
    return isPrefix ? undefined : passOn(run, operands);
  },
  "sort uniq shuf"(run) {
    const { operands, values } = parseOptions(run.args, "-o -k -t -S -T --output");
    run.write(values("-o --output"));
    return passOn(run, operands);
  },
  tr: (run) =>
    run.args.every((arg) => /^(\\[n0]| )$/.test(arg)) ? run.input : opaque(run.read(["-"])),
  tee(run) {
    const files = parseOptions(run.args).operands.filter((file) => !file.startsWith("/dev/"));
    run.write(files);
    if (files.length > 0) run.analysis.reveal(run.input.secrets);
    return run.input;
  },
  envsubst(run) {
    const source = run.input === TERMINAL ? "" : run.input.text();
    const names = source.match(/(?<=\$\{?)\w+/g) ?? [];
    const printed = names.length > 0 ? run.start(["printenv", ...names]).secrets : [];
    return stream(source, [...run.input.secrets, ...printed]);
  },

  cut(run) {
    const { operands, values } = parseOptions(run.args, "-d -f -c -b --delimiter --fields");
    const [, last] = /^1?-(\d+)$/.exec(values("-c -b")[0] ?? "") ?? [];
    if (Number(last) <= HARMLESS_PREFIX) return undefined;
    if (values("-f --fields")[0] === "1")
      return firstField(run, operands, values("-d --delimiter")[0]);
    return opaque(run.readOrInput(operands));
  },
  "diff colordiff sdiff"(run) {
    const { operands, has } = parseOptions(run.args, "-x -I -U --exclude --label");
    return has("-q --brief") ? undefined : opaque(run.read(operands));
  },

  "sed gsed"(run) {
    // BSD sed takes a backup's suffix as a word of its own, and GNU sed attached to the option.
    const args = run.args
      .filter((arg, at) => !(run.args[at - 1] === "-i" && /^(\.\w+)?$/.test(arg)))
      .map((arg) => arg.replace(/^(-[nErsuz]*i).*/s, "$1"));
    const { operands, values, has } = parseOptions(args, "-e -f -l --expression --file");
    const isScriptGiven = has("-e -f --expression --file");
    const scripts = isScriptGiven ? values("-e --expression") : operands.slice(0, 1);
    const files = operands.slice(isScriptGiven ? 0 : 1);
    if (has("-i --in-place")) {
      // A secret in the script would be written into the files.
      run.analysis.reveal(run.context.carried);
      return run.write(files);
    }
    const hides = scripts.some((script) =>
      script.split(/; ?/).some((one) => HIDES_VALUES.test(one)),
    );
    return hides ? namesOnly(run, files) : opaque(run.readOrInput(files));
  },
  "awk gawk mawk"(run) {
    const { operands, values, has } = parseOptions(run.args, "-F -v -f -i");
    const script = has("-f") ? "" : (operands[0] ?? "");
    const files = operands.slice(has("-f") ? 0 : 1).filter((operand) => !/^\w+=/.test(operand));
    if (values("-i").includes("inplace")) return run.write(files);
    const variables = script.match(/(?<=print[^;}]{0,40}ENVIRON\[")\w+/g);
    if (variables) return run.start(["printenv", ...variables]);
    const printed = script.match(/print[^;}]{0,200}/g) ?? [];
    const printsName = printed[0] && printed.every((one) => !/\$(?!1\b)|^print\s*$/.test(one));
    if (printsName) return firstField(run, files, values("-F")[0]);
    return opaque(run.readOrInput(files));
  },
  "jq yq gojq jaq tomlq xq"(run) {
    const isDefinition = (arg = ""): boolean => /^--(arg|argjson|rawfile|slurpfile)$/.test(arg);
    const args = run.args.filter(
      (_, at) => !isDefinition(run.args[at - 1]) && !isDefinition(run.args[at - 2]),
    );
    const { operands, has } = parseOptions(args, "-o -p -I --indent");
    const [filter = "", ...files] = operands.slice(
      /^(e|ea|eval(-all)?)$/.test(operands[0] ?? "") ? 1 : 0,
    );
    // Given nothing else to read, yq takes its one operand for a file.
    if (run.program === "yq" && !files[0] && run.input === TERMINAL) files.push(filter);
    if (has("-i --inplace --in-place")) return run.write(files);
    if (/^(env|\$ENV)$/.test(filter)) return opaque(secretsInEnvironment(run.state, run.machine));
    const [, variable] = /^(?:env|\$ENV)\.(\w+)$/.exec(filter) ?? [];
    if (variable) return run.start(["printenv", variable]);
    return /^(keys|length|type|empty)$/.test(filter) ? undefined : opaque(run.readOrInput(files));
  },
  dasel(run) {
    const { operands, values } = parseOptions(run.args, "-f -t -v -r -w --file");
    const files = values("-f --file");
    return /^(put|delete)$/.test(operands[0] ?? "")
      ? run.write(files)
      : opaque(run.readOrInput(files));
  },
  sd(run) {
    const { operands, has } = parseOptions(run.args, "-f -n");
    const files = operands.slice(2);
    return has("-p --preview") || !files[0] ? opaque(run.readOrInput(files)) : run.write(files);
  },
};
