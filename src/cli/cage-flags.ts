/** What the cage's commands share. */
import { writeFileSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { bestEffort } from "../cage/best-effort.ts";
import { DEFAULT_MAX_FILE_BYTES } from "../cage/snapshot.ts";
import { findPlace, type Place } from "../cage/state/place.ts";
import { printable } from "../wire/text.ts";
import { whole } from "./flags.ts";
import { homeDirectory } from "./home.ts";

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = whole(text);
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`);
  };
}

export function withRuleFlags(command: Command): Command {
  return command
    .option("--json", "print the report as JSON")
    .option("--lock-deps", "also protect lockfiles and dependency manifests")
    .option(
      "--allow-only <glob>",
      "protect all that lies outside this glob (repeatable)",
      repeated,
    );
}

export function withSessionFlags(command: Command): Command {
  return withRuleFlags(command)
    .option(
      "--watch-interval-ms <n>",
      "how often to scan, besides file events",
      between(1, 86_400_000),
      1000,
    )
    .option(
      "--max-file-bytes <n>",
      "the largest protected file to allow",
      whole,
      DEFAULT_MAX_FILE_BYTES,
    );
}

export function here(): Place {
  return findPlace(homeDirectory("state"));
}

/** A terminal or pipe that has gone away must not keep the cage from finishing. */
export function say(text: string): void {
  bestEffort(() => writeFileSync(2, text));
}

/** Writes to standard error, which leaves standard output to the command or the JSON. */
export function tell(lines: (string | false | null | undefined)[]): void {
  const shown = lines.filter((line) => typeof line === "string");
  if (shown.length > 0) say(`${shown.map(printable).join("\n")}\n`);
}
