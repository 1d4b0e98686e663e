import type { Command } from "commander";
import type { Host } from "./host.ts";

interface CommandModule {
  /** Adds the command's arguments, flags, subcommands and action. */
  define(command: Command, host: Host): void;
}

type Commands = Record<string, [summary: string, load: () => Promise<CommandModule>]>;

/** Every command, under its heading in the help text. Its code loads only when it runs. */
export const GROUPS: Record<string, Commands> = {
  "Start here": {
    demo: ["see it all work, offline, in a minute", () => import("./demo.ts")],
    serve: ["run the gateway", () => import("./serve.ts")],
    init: ["set up an enforcing tenant on a gateway", () => import("./init.ts")],
  },
  "Put it in an agent's way": {
    cage: ["run an agent, and undo what it does to protected files", () => import("./cage.ts")],
    guard: ["guard a repository's pushes with a lasting hook", () => import("./guard.ts")],
    hook: ["check a coding agent's tool calls before they run", () => import("./hook.ts")],
    mcp: ["put the gateway in front of an MCP server's tools", () => import("./mcp.ts")],
    run: ["run a command once it is permitted or approved", () => import("./run.ts")],
    repo: ["list, add and remove the git broker's repositories", () => import("./repo.ts")],
  },
  "Say who may do what": {
    agents: ["list, add and restrict agents", () => import("./agents.ts")],
    delegate: ["grant scopes and a budget to an agent", () => import("./delegate.ts")],
    delegations: ["show the delegations as a tree, with budgets", () => import("./delegations.ts")],
    revoke: ["revoke an agent or a delegation", () => import("./revoke.ts")],
    policy: ["check, test, apply and show the tenant's rules", () => import("./policy.ts")],
    mode: ["show or set how decisions are enforced", () => import("./mode.ts")],
    keys: ["list, create and revoke API keys", () => import("./keys.ts")],
    settings: ["show or change the tenant's settings", () => import("./settings.ts")],
  },
  "Review requests": {
    approvals: [
      "list the requests that wait for people, or show one",
      () => import("./approvals.ts"),
    ],
    approve: ["approve a request", () => import("./approve.ts")],
    deny: ["deny a request", () => import("./deny.ts")],
    console: ["print a one-time link to the web console", () => import("./console.ts")],
    slack: ["ask for approvals in Slack", () => import("./slack.ts")],
  },
  "Act, step by step": {
    evaluate: ["ask whether an action is permitted", () => import("./evaluate.ts")],
    redeem: ["use a permit, once", () => import("./redeem.ts")],
    outcome: ["report what happened, and settle the cost", () => import("./outcome.ts")],
  },
  "Prove what happened": {
    log: ["show the ledger's entries", () => import("./log.ts")],
    export: ["save the whole ledger", () => import("./export.ts")],
    audit: ["save a period's decisions and reviews as CSV", () => import("./audit.ts")],
    checkpoint: ["print the ledger's signed size and root", () => import("./checkpoint.ts")],
    proof: ["get a proof for an entry, or from an earlier checkpoint", () => import("./proof.ts")],
    jwks: ["print the gateway's public keys", () => import("./jwks.ts")],
    verify: [
      "check a receipt, a proof, an export or an audit, offline",
      () => import("./verify.ts"),
    ],
  },
  "Operate a gateway": {
    backup: ["copy the gateway's database, even while it runs", () => import("./backup.ts")],
    admin: ["manage tenants, the signing key and the master secret", () => import("./admin.ts")],
  },
};

export const COMMANDS: Commands = Object.assign({}, ...Object.values(GROUPS));
