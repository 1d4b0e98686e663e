/** What a wrapped run and a watch share: recover, snapshot, journal, and in the end settle. */
import { rmSync } from "node:fs";
import { GatehouseError } from "../base/errors.ts";
import type { CageConfig } from "../protect/config.ts";
import { CONFIG_FILE } from "../protect/rules.ts";
import { Coverage, layoutOf } from "./baseline/coverage.ts";
import { type Baseline, MAX_BYTES, takeSnapshot } from "./baseline/snapshot.ts";
import { type GuardedTree, openTree } from "./baseline/tree.ts";
import { bestEffort } from "./best-effort.ts";
import { readFileState } from "./disk/file-state.ts";
import { inspectRepository, type Repository } from "./git/repository.ts";
import { type Git, type Setting, tryGit } from "./git/run.ts";
import { History, isVersion } from "./judge/history.ts";
import { Neighbours } from "./judge/neighbours.ts";
import { TrustedTips } from "./judge/trust.ts";
import { detachedProcesses, terminate } from "./process/descendants.ts";
import { RUN_VARIABLE } from "./process/environment.ts";
import { checkOverride, configOnDisk, type RuleFlags, rulesOf } from "./rules.ts";
import { Journal, type RunSpec } from "./state/journal.ts";
import { newRunId, RunRecord } from "./state/runs.ts";
import { agentDirectory, guardDirectory, hasGitMarker, type Workspace } from "./state/workspace.ts";
import { Enforcer } from "./watch/enforcer.ts";

export interface SessionOptions extends RuleFlags {
  maxFileBytes: number;
  reportOnly?: boolean;
  allowOverride?: string[];
}

export interface Recovery {
  run: string;
  previous_pid: number;
  started_at: string;
  restored: string[];
  orphans_killed: number;
}

interface Protection {
  tree: GuardedTree;
  baseline: Baseline;
  history: History | null;
  neighbours: Neighbours | null;
  record: RunRecord;
  enforcer: Enforcer;
}

export interface Session extends Protection {
  spec: RunSpec;
  journal: Journal;
  settings: Setting[];
  config: CageConfig | null;
  isConfigCommitted: boolean;
}

/** The command can make git hang, by leaving a FIFO where it expects a file. */
const GIT_TIMEOUT_MS = 20_000;

function openHistory(
  repository: Repository,
  git: Git,
  coverage: Coverage,
  settings: Setting[],
): History {
  const gitDirectories = [repository, ...coverage.layout.worktrees].map((one) => one.gitDirectory);
  const start = { tips: repository.tips, gitDirectories };
  return new History(repository, git, new TrustedTips(git, start, settings, coverage.classify));
}

function setUpProtection(
  workspace: Workspace,
  spec: RunSpec,
  tree: GuardedTree,
  baseline: Baseline,
  settings: Setting[],
): Protection {
  const { repository, startedAt, restores } = spec;
  const { root, coverage, git } = tree;
  if (git) git.timeout = GIT_TIMEOUT_MS;
  const history = repository && git && openHistory(repository, git, coverage, settings);
  const neighbours = repository && new Neighbours(repository, startedAt);
  const record = new RunRecord(workspace, spec.id);
  const context = { root, coverage, baseline, history, neighbours, startedAt };
  const saveBaseline = (): boolean => bestEffort(() => new Journal(workspace).save(spec, baseline));
  const enforcer = new Enforcer({ tree, baseline, context, record, restores, saveBaseline });
  return { tree, baseline, history, neighbours, record, enforcer };
}

/** Ends what a killed run left running, and restores what it guarded. Call it under the lock. */
export async function recover(workspace: Workspace): Promise<Recovery | null> {
  const journal = new Journal(workspace);
  const interrupted = journal.load();
  if (!interrupted) return null;
  const { spec, baseline, processes } = interrupted;
  const { stopped } = await terminate(
    () => detachedProcesses(processes, `${RUN_VARIABLE}=${spec.id}`),
    0,
  );

  const { enforcer, record } = setUpProtection(
    workspace,
    spec,
    openTree(workspace.root, spec),
    baseline,
    [],
  );
  enforcer.finalCheck();
  const { changes } = enforcer.changeLog;
  const failed = changes.find(({ outcome }) => outcome === "revert_failed");
  if (failed) {
    throw new GatehouseError(
      "CAGE_RECOVERY_FAILED",
      `Could not restore ${JSON.stringify(failed.path)} after an interrupted run (${failed.error_code}). Fix that and run again, or delete ${workspace.state}/journal to go on as things are.`,
    );
  }
  record.finish({ status: "recovered", changes });
  for (const directory of [guardDirectory(spec.id), agentDirectory(spec.id)])
    rmSync(directory, { recursive: true, force: true });
  journal.clear();
  return {
    run: spec.id,
    previous_pid: spec.pid,
    started_at: new Date(spec.startedAt).toISOString(),
    restored: changes
      .filter(({ outcome }) => /^re(verted|moved)$/.test(outcome))
      .map(({ path }) => path),
    orphans_killed: stopped,
  };
}

function isConfigCommitted({ root, git }: GuardedTree): boolean {
  const id =
    git &&
    tryGit(git, ["rev-parse", "-q", "--verify", `HEAD:${CONFIG_FILE}`])
      .stdout.toString()
      .trim();
  return !!id && isVersion(readFileState(root, CONFIG_FILE, MAX_BYTES), `100644 ${id}`);
}

/** Takes the snapshot. Nothing is stored until the caller saves the journal. */
export async function openSession(workspace: Workspace, options: SessionOptions): Promise<Session> {
  const { root } = workspace;
  const startedAt = Date.now();
  const config = await configOnDisk(root);
  const { repository = null, settings = [] } = hasGitMarker(root)
    ? await inspectRepository(root)
    : {};
  const rules = rulesOf(config, options);
  if (rules.scopes.length > 0 && !repository) {
    const message =
      'A scope needs git to tell which files count. Run "git init", or drop the scope.';
    throw new GatehouseError("CAGE_SCOPE_NOT_GIT", message);
  }
  const layout = layoutOf(root, repository);
  const strict = new Coverage(root, { ...rules, overrides: [] }, layout);
  rules.overrides = (options.allowOverride ?? []).map((path) =>
    checkOverride(root, path, (one) => strict.match(one)),
  );

  const restores = !options.reportOnly;
  const spec = {
    id: newRunId(startedAt),
    pid: process.pid,
    startedAt,
    rules,
    layout,
    repository,
    restores,
  };
  const tree = openTree(root, spec);
  const baseline = takeSnapshot(
    tree,
    rules.scopes.length > 0,
    restores ? options.maxFileBytes : null,
  );
  return {
    ...setUpProtection(workspace, spec, tree, baseline, settings),
    spec,
    journal: new Journal(workspace),
    settings,
    config,
    isConfigCommitted: !!config && isConfigCommitted(tree),
  };
}
