/** What reviewers are shown of a push. Whatever is left out or unknown, it says so. */
import { Buffer } from "node:buffer";
import { hasHiddenCharacter, plural, printable } from "../../base/text.ts";
import { isUnknown } from "../../git/errors.ts";
import type { Inspection, RefInspection } from "../../git/inspect.ts";
import { builtinRule } from "../../protect/builtin.ts";
import type { Action } from "../../wire/decisions.ts";
import { LIMITS } from "../../wire/limits.ts";

interface Section {
  title: string;
  text: string;
  kind?: "diff";
}

export interface Findings {
  summary: string[];
  sections: Section[];
}

const SHOWN = { refsInSummary: 8, commitsInSummary: 3, refs: 20, messages: 100 };
/** Bytes of an approval's exhibit that are set aside for the summary and the sections' titles. */
const RESERVE = 128 * 1024;
/** Bytes that are set aside for listing the commits that a forced push or a deletion loses. */
const LOSS_BYTES = 48 * 1024;

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const short = (id: string | null): string => id?.slice(0, 12) ?? "nothing";

/** Every path that rules must see; null if they are unknown. */
export function pathsOf({ paths }: RefInspection): string[] | null {
  return isUnknown(paths) ? null : [...paths.touched, ...paths.undone];
}

function headline(found: RefInspection): string {
  const { ref, operation, commits } = found;
  const move = `${operation} ${ref}: ${short(found.old)} to ${short(found.new)}`;
  if (operation === "delete") return move;
  const paths = pathsOf(found);
  const guarded = paths?.filter(builtinRule).length;
  const inherited = !isUnknown(found.paths) && found.paths.inherited?.length;
  const facts = [
    isUnknown(commits) ? "commits NOT INSPECTED" : plural(commits.length, "commit"),
    paths ? plural(paths.length, "path") : "paths NOT INSPECTED",
    guarded && `${guarded} of them protected`,
    inherited && `${inherited} more from the default branch`,
    operation === "force" && "may discard commits",
  ];
  return [move, ...facts.filter(Boolean)].join(", ");
}

function commitLines({ commits }: Pick<RefInspection, "commits">): string[] {
  if (isUnknown(commits)) return [`Not inspected: ${commits.unknown}`];
  return commits.map(({ id, author, subject }) => `${short(id)} ${author}: ${subject}`);
}

/** A body is indented, so that no line of it passes for another commit. */
function messageLines({ body }: Inspection, { commits }: RefInspection): string[] {
  if (isUnknown(commits)) return [];
  const lines = commits.slice(0, SHOWN.messages).flatMap((commit) => {
    const indented = body(commit).map((line) => `    ${line}`);
    return indented[0] ? [`${short(commit.id)} ${commit.subject}`, ...indented] : [];
  });
  const isCut = lines[0] && commits.length > SHOWN.messages;
  return isCut
    ? [...lines, `Only the first ${SHOWN.messages} commits' messages are shown.`]
    : lines;
}

/** Protected paths come first, so that a flood of others cannot push them out of sight. */
function pathLines({ paths }: RefInspection): string[] {
  if (isUnknown(paths)) return [`Not inspected: ${paths.unknown}`];
  const all = [
    ...paths.touched.map((path) => [path, ""] as const),
    ...paths.undone.map((path) => [path, " (an earlier change is undone)"] as const),
    ...(paths.inherited ?? []).map((path) => [path, " (as on the default branch)"] as const),
  ];
  const groups = Object.groupBy(all, ([path]) => (builtinRule(path) ? "guarded" : "plain"));
  return [
    ...(groups.guarded ?? []).map(([path, note]) => `${printable(path)} (protected)${note}`),
    ...(groups.plain ?? []).map(([path, note]) => `${printable(path)}${note}`),
  ];
}

/** As many of the lines as fit in so many bytes of JSON. */
function clip(lines: string[], bytes: number): { text: string; isWhole: boolean } {
  let left = bytes;
  const end = lines.findIndex((line) => {
    left -= sizeOf(line);
    return left < 0;
  });
  if (end === -1) return { text: lines.join("\n"), isWhole: true };
  const note = `Not shown: the last ${plural(lines.length - end, "line")}.`;
  return { text: [...lines.slice(0, end), note].join("\n"), isWhole: false };
}

function summarize(refs: RefInspection[]): string[] {
  const lines = refs.slice(0, SHOWN.refsInSummary).flatMap((found) => {
    const commits = refs.length <= 2 ? commitLines(found) : [];
    const more = commits.length - SHOWN.commitsInSummary;
    const shown = commits.slice(0, SHOWN.commitsInSummary);
    return [headline(found), ...shown, ...(more > 0 ? [`and ${plural(more, "more commit")}`] : [])];
  });
  const more = refs.length - SHOWN.refsInSummary;
  return more > 0 ? [...lines, `and ${plural(more, "more ref")}`] : lines;
}

async function describeLosses({ lost }: Inspection, losing: RefInspection[]): Promise<Findings> {
  const findings: Findings = { summary: [], sections: [] };
  for (const found of losing) {
    const commits = await lost(found);
    const which = found.new ? `that ${found.ref} loses` : `that no branch but ${found.ref} has`;
    const title = `Commits ${which}`;
    const { text } = clip(commitLines({ commits }), LOSS_BYTES / losing.length - 2 * sizeOf(title));
    findings.sections.push({ title, text: text || "None." });
    findings.summary.push(`${title}: ${isUnknown(commits) ? "NOT INSPECTED" : commits.length}`);
  }
  return findings;
}

export async function describePush(
  inspection: Inspection,
  action: Action,
  pushOptions: number,
): Promise<Findings> {
  const { refs, diff } = inspection;
  const losing = refs.filter(({ operation }) => operation === "force" || operation === "delete");
  const gaining = refs.filter(({ operation }) => operation !== "delete");
  const shown = gaining.slice(0, SHOWN.refs);
  // Each ref has its share, so that a large change cannot hide a small one.
  const taken = RESERVE + sizeOf(action.action_args) + (losing[0] ? LOSS_BYTES : 0);
  const share = (LIMITS.exhibitBytes - taken) / shown.length;
  const sections: Section[] = [];
  let isWhole = shown.length === gaining.length;
  let hasHidden = shown.some((found) => pathsOf(found)?.some(hasHiddenCharacter));
  const add = (title: string, lines: string[], bytes: number, kind?: "diff"): void => {
    const clipped = clip(lines, bytes);
    isWhole &&= clipped.isWhole;
    sections.push({ title, text: clipped.text || "None.", ...(kind && { kind }) });
  };
  for (const found of shown) {
    const { ref } = found;
    add(`Commits that ${ref} gains`, commitLines(found), share / 8);
    // Messages get the room that the list leaves. They change no file, so cutting them does not
    // mark the findings as incomplete.
    const messages = clip(messageLines(inspection, found), share / 8 - sizeOf(sections.at(-1)));
    if (messages.text) sections.push({ title: "Their messages", text: messages.text });
    add(`Paths that change on ${ref}`, pathLines(found), share / 8);
    const changes = await diff(ref);
    const text = isUnknown(changes) ? `Not inspected: ${changes.unknown}` : changes.text;
    isWhole &&= !isUnknown(changes) && changes.complete;
    hasHidden ||= "hasHidden" in changes;
    add(`Diff of ${ref}`, text.replace(/\n$/, "").split("\n"), (share * 3) / 4, "diff");
  }
  // This comes after the diffs, since a long history could use up the limit on what is fetched.
  const losses = await describeLosses(inspection, losing.slice(0, SHOWN.refsInSummary));
  const notes = [
    !isWhole &&
      "INCOMPLETE: part of this push is not shown. Ask for it on a branch before approving.",
    refs.some(({ secrets }) => secrets.unknown) && "Not all of it could be scanned for secrets.",
    hasHidden &&
      "It holds invisible or direction-changing characters. Each is spelled out as \\u{…}.",
    shown.length < gaining.length && `Only the first ${SHOWN.refs} refs are shown in detail.`,
    losing.length > SHOWN.refsInSummary &&
      `Lost commits are listed for the first ${SHOWN.refsInSummary} refs only.`,
    pushOptions > 0 && `It carries ${plural(pushOptions, "push option")}, which upstream acts on.`,
  ].filter((note) => note !== false);
  return {
    summary: [...notes, ...summarize(refs), ...losses.summary],
    sections: [...losses.sections, ...sections],
  };
}
