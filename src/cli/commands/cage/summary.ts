/** What a run prints for people, at its start and at its end. */
import { isatty } from "node:tty";
import { plural } from "../../../base/text.ts";
import { type Change, isViolation } from "../../../cage/changes.ts";
import { statOf } from "../../../cage/disk/file-state.ts";
import type { Layers, Report } from "../../../cage/report.ts";
import type { Recovery, Session } from "../../../cage/session.ts";
import { matcherOf } from "../../../protect/rules.ts";
import { table } from "../../kit/output.ts";
import { boundsLines } from "./bounds-summary.ts";
import { say } from "./output.ts";

type Lines = (string | false | null)[];

const SHOWN = 50;

const RESTORE: Record<Layers["restore"], string> = {
  live: "live restore",
  at_exit: "restore at exit",
  off: "report only",
};

const OUTCOMES: Record<Change["outcome"], string> = {
  reverted: "restored",
  removed: "removed",
  kept: "kept",
  reported: "kept (overridden)",
  detect_only: "not restored (report only)",
  revert_failed: "NOT RESTORED",
};

const HEADLINES: Record<Report["status"], string> = {
  ok: "no violations",
  violations_reverted: "violations; every protected file is as it was",
  violations_unresolved: "violations; some protected files are STILL CHANGED",
  halted: "halted",
  runtime_error: "could not finish its checks",
};

export function ringBell(): void {
  if (isatty(2)) say("\x07");
}

function capped(rows: string[]): string[] {
  const rest = rows.length > SHOWN ? [`and ${rows.length - SHOWN} more (see --json)`] : [];
  return [...rows.slice(0, SHOWN), ...rest].map((row) => `  ${row}`);
}

export function recoveryLines(recovery: Recovery | null): Lines {
  if (!recovery) return [];
  const { run, restored, orphans_killed } = recovery;
  const done = `restored ${plural(restored.length, "file")}, killed ${plural(orphans_killed, "process", "processes")}`;
  return [
    `cage: recovered an interrupted run: ${done}`,
    ...capped(restored),
    restored.length > 0 && `  If those were your edits, see "gatehouse cage diff --run ${run}".`,
  ];
}

function layerWords(layers: Layers): string[] {
  return [
    RESTORE[layers.restore],
    layers.push_guard ? "push guard" : "no push guard (not a git repository)",
    layers.reaper ? "process reaper" : "no process reaper",
    layers.isolation ? "isolated" : "not isolated",
    layers.secrets_readable ? "secrets readable" : "secrets hidden",
    layers.hook ? `hook for ${layers.hook}` : "no hook",
  ];
}

/** Ways in which `.cage.yaml` may not do what its author thinks. */
function configLines({ baseline, spec, config, tree, isConfigCommitted }: Session): Lines {
  if (!config) {
    const misnamed = [".cage.yml", "cage.yaml"].find((name) => statOf(tree.root, name));
    return [!!misnamed && `cage: ${misnamed} is not read; rename it to .cage.yaml`];
  }
  const paths = [...baseline.entries.keys()];
  const idle = config.protect.filter((entry) => !paths.some(matcherOf(entry)));
  const named = idle.slice(0, 5).map(({ pattern }) => JSON.stringify(pattern));
  return [
    idle.length > 0 && `cage: in .cage.yaml, no file yet matches ${named.join(", ")}`,
    !!spec.repository &&
      !isConfigCommitted &&
      "cage: .cage.yaml is not committed as it stands; using it anyway",
  ];
}

/** A watch has no layers to name. */
export function startLines(session: Session, layers?: Layers): Lines {
  const { baseline, spec, record } = session;
  const { frozen, scopes, overrides, exempt } = spec.rules;
  const files = [...baseline.entries.values()].filter(({ type }) => type !== "directory");
  const parts = [
    `protecting ${plural(files.length, "file")}${frozen ? " (dependencies frozen)" : ""}`,
    scopes.length > 0 && `scope: ${scopes.map((globs) => globs.join(", ")).join(" within ")}`,
    layers && layerWords(layers).join(", "),
    `log: ${record.log}`,
  ];
  return [
    `cage: ${parts.filter(Boolean).join("; ")}`,
    overrides.length > 0 && `cage: overridden for this run: ${overrides.join(", ")}`,
    exempt.length > 0 &&
      `cage: exempt from the built-in rules: ${exempt.map(({ pattern }) => pattern).join(", ")}`,
    ...configLines(session),
  ];
}

export function changeLines(changes: Change[]): string[] {
  const rows = changes
    .slice(0, SHOWN)
    .map(({ outcome, error_code, harmless, kind, rule, path }) => [
      `${OUTCOMES[outcome]}${error_code ? ` (${error_code})` : ""}${harmless ? " (harmless)" : ""}`,
      kind,
      rule,
      path,
    ]);
  return capped([...table(rows), ...changes.slice(SHOWN).map(({ path }) => path)]);
}

export const QUARANTINE_HINT =
  '  See what was undone with "gatehouse cage diff"; put it back with "gatehouse cage accept PATH".';

export function summaryLines(report: Report): Lines {
  const { changes, commits, push_guard, processes, watch, overrides, trapped_signal } = report;
  const { halt } = watch;
  return [
    `cage: ${HEADLINES[report.status]} (exit ${report.exit_code})`,
    halt && `  ${halt.path} was rewritten after ${plural(halt.live_restores, "restore")}`,
    trapped_signal && `  ended by ${trapped_signal}`,
    ...capped(boundsLines(report)),
    ...changeLines(changes),
    ...capped(
      push_guard.refusals.map(
        ({ refs, paths }) =>
          `refused a push to ${refs.join(", ")}${paths.length > 0 ? `: ${paths.join(", ")}` : ""}`,
      ),
    ),
    ...capped(
      commits.map(
        ({ commit, path, harmless }) =>
          `commit ${commit.slice(0, 12)} touches ${path}${harmless ? " (harmless)" : ", and is still in local history"}`,
      ),
    ),
    processes.stopped > 0 && `  stopped ${plural(processes.stopped, "process", "processes")}`,
    overrides.length > 0 && `  overridden for this run: ${overrides.join(", ")}`,
    ...report.limits.map((limit) => `  ${limit}`),
    report.layers.restore !== "off" && changes.some(isViolation) && QUARANTINE_HINT,
  ];
}
