import type { Command } from "commander";
import type { Host } from "../../server/local/host.ts";

interface CommandModule {
  /** Adds the command's arguments, flags, subcommands and action. */
  define(command: Command, host: Host): void;
}

type Commands = Record<string, [summary: string, load: () => Promise<CommandModule>]>;

/** Every command, under its heading in the help text. Its code loads only when it runs. */
export const GROUPS: Record<string, Commands> = {
  "Start here": {
    demo: ["see it all work, offline, in a minute", () => import("../demo/command.ts")],
    serve: ["run the gateway", () => import("./start/serve.ts")],
    init: ["set up an enforcing tenant on a gateway", () => import("./start/init.ts")],
    doctor: ["try each protection here, and say how to fix it", () => import("./doctor/doctor.ts")],
  },
  "Put it in an agent's way": {
    cage: [
      "run an agent, and undo what it does to protected files",
      () => import("./cage/cage.ts"),
    ],
    guard: ["guard a repository's pushes with a lasting hook", () => import("./cage/guard.ts")],
    hook: ["check a coding agent's tool calls before they run", () => import("./doors/hook.ts")],
    mcp: ["put the gateway in front of an MCP server's tools", () => import("./doors/mcp.ts")],
    run: ["run a command once it is permitted or approved", () => import("./doors/run.ts")],
    repo: ["list, add and remove the git broker's repositories", () => import("./doors/repo.ts")],
    service: [
      "list, add and remove the APIs that agents call without their keys",
      () => import("./doors/service.ts"),
    ],
  },
  "Say who may do what": {
    apply: ["make the tenant what a file says", () => import("./apply/apply.ts")],
    agents: ["list, add and restrict agents", () => import("./authority/agents.ts")],
    delegate: ["grant scopes and a budget to an agent", () => import("./authority/delegate.ts")],
    delegations: [
      "show the delegations as a tree, with budgets",
      () => import("./authority/delegations.ts"),
    ],
    spend: ["show what was spent, and what is left", () => import("./authority/spend.ts")],
    revoke: ["revoke an agent or a delegation", () => import("./authority/revoke.ts")],
    offboard: [
      "end a person's sessions, keys, reviews and delegations",
      () => import("./authority/offboard.ts"),
    ],
    policy: [
      "check, test, replay, apply and show the tenant's rules",
      () => import("./authority/policy.ts"),
    ],
    mode: ["show or set how decisions are enforced", () => import("./authority/mode.ts")],
    freeze: ["stop every agent at once", () => import("./authority/freeze.ts")],
    unfreeze: ["end a freeze", () => import("./authority/unfreeze.ts")],
    keys: ["list, create, rotate and revoke API keys", () => import("./authority/keys.ts")],
    token: ["print a short agent key for this CI job", () => import("./authority/token.ts")],
    settings: ["show or change the tenant's settings", () => import("./authority/settings.ts")],
  },
  "Review requests": {
    approvals: [
      "list the requests that wait for people, or show one",
      () => import("./review/approvals.ts"),
    ],
    approve: ["approve a request", () => import("./review/review.ts")],
    deny: ["deny a request", () => import("./review/review.ts")],
    console: ["print a one-time link to the web console", () => import("./review/console.ts")],
    slack: ["ask for approvals in Slack", () => import("./review/slack.ts")],
  },
  "Act, step by step": {
    evaluate: ["ask whether an action is permitted", () => import("./act/evaluate.ts")],
    redeem: ["use a permit, once", () => import("./act/redeem.ts")],
    outcome: ["report what happened, and settle the cost", () => import("./act/outcome.ts")],
  },
  "Prove what happened": {
    log: ["show the ledger's entries", () => import("./prove/log.ts")],
    webhook: ["send every entry to a signed webhook", () => import("./prove/webhook.ts")],
    export: ["save the whole ledger", () => import("./prove/export.ts")],
    audit: ["save a period's decisions and changes as CSV", () => import("./prove/audit.ts")],
    checkpoint: ["print the ledger's signed size and root", () => import("./prove/checkpoint.ts")],
    proof: [
      "get a proof for an entry, or from an earlier checkpoint",
      () => import("./prove/proof.ts"),
    ],
    jwks: ["print the gateway's public keys", () => import("./prove/jwks.ts")],
    verify: [
      "check a receipt, a proof, an export or an audit, offline",
      () => import("./prove/verify.ts"),
    ],
  },
  "Operate a gateway": {
    backup: [
      "copy the gateway's database, even while it runs",
      () => import("./operate/backup.ts"),
    ],
    admin: [
      "manage tenants, the signing key and the master secret",
      () => import("./operate/admin.ts"),
    ],
  },
};

export const COMMANDS: Commands = Object.assign({}, ...Object.values(GROUPS));
