/** Judges a git configuration file by its keys, since ordinary work rewrites it. */
import { fieldsOf, type Git, settingOf, tryGit } from "../git/run.ts";

/** What `push -u`, `checkout`, `branch -d`, `submodule init` and their like write and remove. */
const TRACKING = [
  /^branch\..+\.(remote|pushremote|merge|rebase|description|vscode-merge-base|gh-merge-base)$/,
  /^submodule\..+\.active$/,
  /^lfs\.(repositoryformatversion|.+\.(access|locksverify))$/,
];
/** Harmless only where the key is new. */
const INITIALISING = [/^submodule\..+\.url$/];
/** What git writes when it makes a submodule's or a worktree's directory. */
const NEW_REPOSITORY = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|worktree|ignorecase|precomposeunicode|symlinks)$/,
  /^extensions\.(objectformat|refstorage)$/,
  /^remote\.origin\.(url|fetch)$/,
];

function parse(git: Git, file: Buffer): string[] | null {
  const args = ["config", "--file", "-", "--no-includes", "--list", "-z"];
  // Outside the repository, whose own configuration may be the broken file.
  const { success, stdout } = tryGit({ ...git, env: { GIT_DIR: "/dev/null" } }, args, {
    input: file,
  });
  return success ? fieldsOf(stdout) : null;
}

/** Whether only harmless keys differ. `before` is null for a file that is new. */
export function differsHarmlessly(git: Git, before: Buffer | null, after: Buffer): boolean {
  const [old, now] = [before ? parse(git, before) : [], parse(git, after)];
  if (!old || !now) return false;
  const oldKeys = new Set(old.map((field) => settingOf(field)[0]));
  const fresh = before ? INITIALISING : [...INITIALISING, ...NEW_REPOSITORY];

  function matters(field: string): boolean {
    const [key, value] = settingOf(field);
    const harmless = oldKeys.has(key) ? TRACKING : [...TRACKING, ...fresh];
    // An address of the form `helper::…` names a program.
    return /^[\w+.-]+::/.test(value) || !harmless.some((pattern) => pattern.test(key));
  }
  return Bun.deepEquals(old.filter(matters), now.filter(matters));
}
