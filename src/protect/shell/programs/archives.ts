/** Programs that pack and unpack files. What an archive holds is not looked at. */
import type { Invocation, Programs } from "../invocation.ts";
import { opaque, pathFrom, type Secret, UNKNOWN } from "../model.ts";
import { parseOptions } from "../options.ts";
import { revealingLines } from "../variables.ts";

/** The secrets among these files and inside these directories, but for those that a glob leaves out. */
export function secretsPacked(run: Invocation, members: string[], excluded: string[]): Secret[] {
  const { machine } = run;
  // These programs' stars match slashes too, so a glob is tried on each part of a path.
  const globs = excluded.flatMap(
    (glob) => glob.split("/").findLast((part) => /[^.*]/.test(part)) ?? [],
  );
  const isPacked = (path: string): boolean =>
    !path.split("/").some((part) => globs.some((glob) => machine.fitsGlob(glob, part)));
  const inside = members.flatMap((member) =>
    machine
      .below(run.path(member))
      .map(({ path }) => ({ path, name: run.path(`${member}/${path}`) }))
      .filter(({ path, name }) => machine.isSecret(name, true) && isPacked(path))
      .map(({ name }): Secret => ({ kind: "file", name, lines: revealingLines(name, machine) })),
  );
  return [...run.read(members), ...inside.filter(({ lines }) => lines?.[0])];
}

function pack(
  run: Invocation,
  archive: string[],
  members: string[],
  excluded: string[],
): undefined {
  run.write(archive);
  run.analysis.reveal(secretsPacked(run, members, excluded));
}

/** With no member named, it writes files of unknown names into the directory. */
function unpack(run: Invocation, [directory = "."]: string[], members: string[]): undefined {
  return run.write((members[0] ? members : [UNKNOWN]).map((member) => pathFrom(directory, member)));
}

export const ARCHIVERS: Programs = {
  "tar gtar bsdtar jar"(run) {
    // The first word holds options even without a dash, and the archive's name follows them all.
    const [first = "", ...rest] = run.args;
    const bare = `-${first.replace("f", "")}${first.includes("f") ? "f" : ""}`;
    const valued = "-f -C -X -T --file --directory --exclude --strip-components";
    const { operands, values, has } = parseOptions(
      [first[0] === "-" ? first : bare, ...rest],
      valued,
    );
    const [directory = "."] = values("-C --directory");
    if (has("-t --list")) return undefined;
    if (has("-O --to-stdout")) return opaque(run.read(operands));
    if (has("-x --extract")) return unpack(run, [directory], operands);
    const members = operands.map((operand) => pathFrom(directory, operand));
    if (has("-X --exclude-from --exclude-vcs-ignores"))
      return void run.analysis.reveal(run.read(members));
    return pack(run, values("-f --file"), members, values("--exclude"));
  },
  zip(run) {
    const at = run.args.findIndex((arg) => arg === "-x" || arg === "--exclude");
    const end = at === -1 ? run.args.length : at;
    const [archive = "", ...members] = parseOptions(run.args.slice(0, end)).operands;
    return pack(run, [archive], members, run.args.slice(end + 1));
  },
  unzip(run) {
    const { operands, values, has } = parseOptions(run.args, "-d -x -P");
    if (has("-p -c")) return opaque(run.read(operands.slice(1)));
    return has("-l -t -v -Z") ? undefined : unpack(run, values("-d"), operands.slice(1));
  },
  "7z 7za 7zz"(run) {
    const attached = (option: RegExp): string[] =>
      run.args.flatMap((arg) => option.exec(arg)?.[1] ?? []);
    const [verb = "", archive = "", ...members] = run.args.filter((arg) => arg[0] !== "-");
    if (/^[au]$/.test(verb)) return pack(run, [archive], members, attached(/^-xr?!(.*)/));
    return /^[xe]$/.test(verb) ? unpack(run, attached(/^-o(.*)/), members) : undefined;
  },
  "gzip gunzip bzip2 bunzip2 xz unxz zstd"(run) {
    const { operands, has } = parseOptions(run.args);
    if (has("-l -t --list --test")) return undefined;
    return has("-c -k --stdout --keep") || !operands[0]
      ? opaque(run.readOrInput(operands))
      : run.write(operands);
  },
};
