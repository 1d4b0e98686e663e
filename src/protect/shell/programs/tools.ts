/** Package managers, hook managers and clients of services, whose subcommand says what they do. */
import type { Invocation, Program, Programs } from "../invocation.ts";
import { nameOf, opaque, subshell, TERMINAL } from "../model.ts";
import { parseOptions } from "../options.ts";
import { loadVariables } from "../variables.ts";
import { GIT_OPTIONS } from "./git.ts";

/** Options that take a value, and that can stand before the subcommand of one of these programs. */
const LEADING_OPTIONS = `-C -F -R -n -f --filter --prefix --dir --cwd --workspace --registry
  --directory --project --repo --namespace --context --kube-context --kubeconfig --profile --region
  --file --env-file --host --config`;

/** A program's words from its subcommand on, as in `push origin` for `git -C app push origin`. */
export function fromSubcommand(program: string, args: string[]): string[] {
  const valued =
    program === "git" ? GIT_OPTIONS : `${LEADING_OPTIONS} ${program === "npm" ? "-w" : "-H"}`;
  // Cargo's `+nightly` chooses a toolchain.
  return parseOptions(args.slice(args[0]?.startsWith("+") ? 1 : 0), valued, true).operands;
}

/** Commands that print a credential. Each pattern is tried on the program and its arguments. */
const PRINTS_CREDENTIAL = [
  /^gh auth (token|status.* (-t|--show-token)\b)/,
  /^gcloud auth .*print-(access|identity)-token/,
  /^az account get-access-token/,
  /^aws (configure (get .*(secret|token)|export-credentials)|ecr get-login-password|sts get-session-token)/,
  /^aws (secretsmanager get-secret-value|ssm get-parameter.*--with-decryption)/,
  /^kubectl (?=.*\bconfig view)(?=.*--(raw|flatten))/,
  /^kubectl (?=.*\bget secrets?\b)(?=.* (-o|--output)[ =]?(yaml|json|go-template))/,
  /^security find-\w+-password.* -[wg]\b/,
  /^(npm|pnpm|yarn) config get .*(_auth|token)/i,
  /^heroku (auth:token|config(:get)?( |$))/,
  /^(glab auth status.* (-t|--show-token)\b|(fly|flyctl|wrangler) auth token|railway variables$)/,
  /^(gcloud secrets versions access|az keyvault secret show|aws sts assume-role|kubectl create token)/,
  /^(vault (read|kv get|print token)|op (read|item get.*--reveal)|pass show|secret-tool lookup)/,
  /^doppler secrets(?! (set|delete|upload))(?!.*--only-names)/,
  /^(sops (-d|--decrypt|decrypt) |gpg .*--export-secret|ansible-vault view|npm token create)/,
  /^(terraform|tofu) (-chdir\S+ )?(state pull|show -json$)/,
];

/** Commands that change protected files without naming them. */
const CHANGES: [command: RegExp, path: string][] = [
  [/^husky (init|add|set|uninstall)\b/, ".husky/pre-commit"],
  [/^(pre-commit|prek|lefthook) uninstall\b/, ".git/hooks/pre-commit"],
  [/^gatehouse guard uninstall\b/, ".git/hooks/pre-push"],
  [/^gatehouse hook uninstall\b/, ".claude/settings.json"],
  [/^claude mcp (add|add-json|remove)\b.* (-s|--scope)[ =]project\b/, ".mcp.json"],
  [/^gemini mcp (add|remove)\b/, ".gemini/settings.json"],
  [/^codex mcp (add|remove)\b/, "~/.codex/config.toml"],
  [/^aws configure set\b/, "~/.aws/credentials"],
  [
    /^(?!.* (-g|--global|--no-save)\b)(npm|pnpm|yarn|bun) (add|remove|rm|uninstall|pkg (set|delete)|(i|install)( -\S+)* [^-])/,
    "package.json",
  ],
  [/^cargo (add|remove|rm)\b/, "Cargo.toml"],
  [/^(uv|poetry|pdm) (add|remove)\b/, "pyproject.toml"],
  [/^go (get|mod edit)\b/, "go.mod"],
  [/^bundle (add|remove)\b/, "Gemfile"],
  [/^composer (require|remove)\b/, "composer.json"],
  [/^(vercel|netlify) env pull( -\S+)*$/, ".env.local"],
];

/** Options whose file is published, or stored for all to read. */
const PUBLISHED = "-F --body-file --notes-file --input";

/** A shell in a container takes typed commands too, and often has the project mounted. */
function noteContainersShell(run: Invocation): void {
  const program = nameOf(run.args.at(-1) ?? "");
  const { operands, has } = parseOptions(run.args);
  const takesInput =
    has("-i --interactive --stdin") ||
    [run.program, ...operands].some((word) => word.endsWith("compose"));
  const starts = operands.includes("exec") || operands.includes("run");
  if (starts && takesInput && run.input === TERMINAL && /^(ba|da|a|z)?sh$/.test(program))
    run.note({ kind: "interactive", program });
}

const client: Program = (run) => {
  if (run.program === "kubectl") noteContainersShell(run);
  const line = [run.program.replace(/(?<=.)@.*/s, ""), ...run.args].join(" ").slice(0, 500);
  for (const [command, path] of CHANGES)
    if (command.test(line)) run.write([path.replace("~", () => run.machine.home)]);
  if (run.program === "gh") {
    const { operands, values } = parseOptions(run.args, `${PUBLISHED} -d --desc`);
    const uploads = /^(gist create|release upload)/.test(operands.join(" "))
      ? run.readOrInput(operands.slice(2))
      : [];
    const posted = /^(issue|pr|release)$/.test(operands[0] ?? "") ? run.context.carried : [];
    run.analysis.reveal([...uploads, ...posted, ...run.read(values(PUBLISHED))]);
    const [, branch] = /^gh api (?=.*\bDELETE\b).*\/git\/refs\/heads\/(\S+)/.exec(line) ?? [];
    if (branch) run.loseBranch("delete_remote_branch", branch);
  }
  if (/^(vercel|netlify) env pull [^-]/.test(line)) run.write(run.args.slice(2, 3));
  if (/^(poetry|pipenv|hatch) shell$/.test(line))
    run.note({ kind: "interactive", program: "a shell" });
  if (/^(npm|pnpm|yarn) run env$/.test(line)) return run.start(["env"]);
  if (/^(op|doppler) run /.test(line)) return run.start(parseOptions(run.args).afterDashes ?? []);
  const [copy] =
    /^(aws s3|gcloud storage|gsutil|rclone|kubectl) (cp|copy|sync|rsync) /.exec(line) ?? [];
  if (copy) return run.start(["scp", ...run.args.slice(copy.split(" ").length - 2)]);
  if (/^npm version \w(?!.*--no-git)/.test(line)) return run.start(["git", "commit"]);
  const prints = PRINTS_CREDENTIAL.some((command) => command.test(line));
  return opaque(prints ? [{ kind: "login", name: line.split(" ", 3).join(" ") }] : []);
};

/** What runs inside a container is not followed, but for a listing of the variables that it is given. */
const containers: Program = (run) => {
  noteContainersShell(run);
  const { operands, values, has } = parseOptions(run.args, `${LEADING_OPTIONS} -p -e -v --name`);
  const files = values("--env-file");
  const [verb, ...rest] = operands.slice(operands[0] === "compose" ? 1 : 0);
  if (verb === "cp") return run.start(["scp", ...rest]);
  if (verb === "run" && /^(env|printenv)$/.test(rest.at(-1) ?? "")) return opaque(run.read(files));
  const isCompose = operands[0] === "compose" || run.program.endsWith("compose");
  const hidesValues = has("-q --quiet --services --volumes --images --profiles --no-interpolate");
  if (!isCompose || verb !== "config" || hidesValues) return undefined;
  // It prints the services with the values of these files filled in.
  return opaque(run.read((files[0] ? files : [".env"]).filter((file) => run.exists(file))));
};

/** Subcommands after which another program follows, as in `uv run`. */
const STARTS =
  /^((npm|pnpm|yarn|bundle|asdf|rbenv|pyenv|composer) exec|(pnpm|yarn) dlx|(npm|bun) x|(uv|poetry|pipenv|pipx|pdm|hatch|rye|pixi|conda|volta) run)$/;
/** Programs of a project that `pnpm`, `yarn` and `bun` start by name alone. */
const INSTALLED = /^(prettier|biome|eslint|husky|lefthook|rimraf|dotenv|tsx)$/;

export const packageManager: Program = (run) => {
  const [verb = "", ...rest] = fromSubcommand(run.program, run.args);
  if (/^(pnpm|yarn|bun)$/.test(run.program) && INSTALLED.test(verb))
    return run.start([verb, ...rest]);
  if (!STARTS.test(`${run.program} ${verb}`)) return client(run);
  const { operands, values } = parseOptions(
    rest,
    "-p -n --name --package --with --python --env-file --extra --group",
    true,
  );
  const state = subshell(run.state);
  for (const file of values("--env-file")) loadVariables(run.path(file), state, run.machine);
  return run.start(operands, { state });
};

export const TOOLS: Programs = {
  [`npm pnpm yarn bundle composer uv poetry pipenv pipx pdm hatch rye pixi conda volta asdf rbenv
    pyenv`]: packageManager,
  "docker podman docker-compose podman-compose": containers,
  [`gh glab gcloud az aws kubectl helm terraform tofu security heroku vercel netlify wrangler fly flyctl
    railway vault op pass secret-tool doppler sops gpg ansible-vault husky pre-commit prek lefthook
    gatehouse claude codex gemini cargo go gsutil rclone`]: client,
};
