/** The demo's six steps. Each runs the command that it shows, and fails on any other ending. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { encode } from "../../proof/bytes.ts";
import type { Entry } from "../../proof/entry.ts";
import { claimsOf } from "../../proof/jws.ts";
import type { ExportLine } from "../../wire/ledger.ts";
import { EXIT } from "../kit/exit.ts";
import { paint, print } from "../kit/output.ts";
import { demoFailed, type RunOptions, type Sandbox } from "./sandbox.ts";
import { PROVIDER_KEY, serveModel } from "./sealed.ts";
import type { Keys } from "./setup.ts";

export interface Stage {
  sandbox: Sandbox;
  keys: Keys;
  /** Whether to approve without asking. */
  yes: boolean;
}

function say(text: string): void {
  print([paint("green", `   ${text}`)]);
}

function perform({ sandbox }: Stage, command: string, options: RunOptions = {}): Promise<string> {
  print([`   $ ${command}`]);
  const onLine = (line: string): void => {
    // Without the long paths of files that will be gone in a minute.
    print([paint("dim", `   ${line.replace(/; log: .*|\/\S*\/runs\/\S*\//g, "")}`)]);
    options.onLine?.(line);
  };
  return sandbox.run(command, { ...options, onLine });
}

/** In the project, with the agent's key and not the admin's. */
function asAgent({ keys }: Stage, exits: number[]): RunOptions {
  return {
    cwd: "app",
    env: { GATEHOUSE_API_KEY: keys.agent, GATEHOUSE_AGENT_KEY: keys.agent },
    exits,
  };
}

/** The other steps need only git, so a machine that cannot seal goes on to them. */
async function seal(stage: Stage): Promise<void> {
  if (!Bun.which("curl") || !Bun.which("bwrap")) {
    return say("Skipped: this step needs Linux, bubblewrap and curl.");
  }
  using provider = serveModel();
  const env = {
    GATEHOUSE_URL: "",
    ANTHROPIC_API_KEY: PROVIDER_KEY,
    ANTHROPIC_BASE_URL: provider.url.origin,
  };
  const command = "gatehouse cage --seal --budget 0.5 -- sh ../curious.sh";
  const output = await perform(stage, command, {
    cwd: "app",
    env,
    exits: [EXIT.fine, EXIT.couldNotRun],
  });
  if (output.includes("Cannot seal")) return say("Skipped: this machine cannot seal a command.");
  if (!output.includes("the budget stopped")) throw demoFailed("the budget did not stop the agent");
  say("It never had the real key, changed nothing outside the project, and stopped at 50 cents.");
}

async function setBounds(stage: Stage): Promise<void> {
  const terms = "--scope tests,git --limit 5 --human dev@example.com";
  await perform(stage, `gatehouse delegate owner coder ${terms}`);
  await stage.sandbox.run("gatehouse policy apply policy.yaml");
  await perform(stage, "cat policy.yaml");
}

async function work(stage: Stage): Promise<void> {
  await perform(stage, "gatehouse cage -- sh ../agent.sh", asAgent(stage, [EXIT.refused]));
  await stage.sandbox.run("git diff --exit-code", { cwd: "app" });
  say("The fix stays. The change to CI was undone.");
}

async function overspend(stage: Stage): Promise<void> {
  const command = "gatehouse run --action test --scope tests --cost 3 -- sh test.sh";
  await perform(stage, command, asAgent(stage, [EXIT.fine]));
  await perform(stage, command, asAgent(stage, [EXIT.refused]));
  say("The second run would have gone over the limit of 5, so it never started.");
}

/** Invites the user to the console, and gives whether they would rather approve from here. */
async function invite(
  { sandbox }: Stage,
  asReviewer: RunOptions,
  ended: AbortSignal,
): Promise<boolean> {
  const { url } = JSON.parse(await sandbox.run("gatehouse console --json", asReviewer));
  const { stdin } = process;
  const otherwise = stdin.isTTY ? "type y and Enter to approve here" : "run the demo with --yes";
  print([
    "",
    paint(
      "yellow",
      "   Your turn. This link, unlike the one above, signs you in. Read the diff, and approve or deny:",
    ),
    `   ${url}`,
    `   With no browser at hand, ${otherwise}.`,
    "",
  ]);
  if (!stdin.isTTY || ended.aborted) return false;
  for await (const line of createInterface({ input: stdin, terminal: false, signal: ended })) {
    if (/^\s*y/i.test(line)) return true;
  }
  return false;
}

async function review(stage: Stage, id: string, ended: AbortSignal): Promise<void> {
  const asReviewer = { env: { GATEHOUSE_API_KEY: stage.keys.reviewer } };
  if (!stage.yes && !(await invite(stage, asReviewer, ended))) return;
  const command = `gatehouse approve ${id}`;
  print([paint("yellow", `   Approving as you, with: ${command}`)]);
  // Refused if the console was quicker.
  await stage.sandbox.run(command, { ...asReviewer, exits: [EXIT.fine, EXIT.refused] });
}

async function push(stage: Stage): Promise<void> {
  const [ended, held] = [new AbortController(), Promise.withResolvers<string>()];
  const onLine = (line: string): void => {
    const id = /\/approvals\/(\w{8})/.exec(line)?.[1];
    if (id) held.resolve(id);
  };
  // Git exits with 1 if the user denies the push, or lets the wait run out.
  const pushing = perform(stage, "gatehouse cage -- git push origin main", {
    ...asAgent(stage, stage.yes ? [0] : [0, 1]),
    onLine,
  }).finally(() => ended.abort());
  const unheld = pushing.then(() => Promise.reject(demoFailed("the push was not held for you")));
  await Promise.all([
    pushing,
    review(stage, await Promise.race([held.promise, unheld]), ended.signal),
  ]);
  const subject = await stage.sandbox.run("git -C upstream.git log -1 --format=%s main");
  say(`The git host's main is at "${subject}". The agent never had that host's token.`);
}

/** Turns the budget's denial into a permit, as someone with the file but no key would. */
function tamper(sandbox: Sandbox): number {
  const text = readFileSync(join(sandbox.root, "ledger.jsonl"), "utf8");
  for (const line of text.trim().split("\n").slice(1)) {
    const { seq, receipt }: ExportLine = JSON.parse(line);
    const entry = claimsOf<Entry>(receipt);
    if (entry.code !== "BUDGET_EXCEEDED") continue;
    const forged = { ...entry, verdict: "permit", effective_verdict: "permit", code: "PERMITTED" };
    const parts = receipt.split(".").with(1, encode(JSON.stringify(forged), "base64url"));
    sandbox.write("ledger.jsonl", text.replace(receipt, parts.join(".")));
    return seq;
  }
  throw demoFailed("the ledger lacks the denial");
}

async function prove(stage: Stage): Promise<void> {
  const verify = "gatehouse verify ledger.jsonl --keys jwks.json";
  await stage.sandbox.run("gatehouse jwks > jwks.json");
  await stage.sandbox.run("gatehouse export --output ledger.jsonl");
  await perform(stage, verify);
  print([
    paint(
      "yellow",
      `   Now entry ${tamper(stage.sandbox)}, the budget's denial, is edited to say "permit".`,
    ),
  ]);
  await perform(stage, verify, { exits: [EXIT.refused] });
  say("Caught, with the public keys alone.");
}

export const STEPS: [title: string, play: (stage: Stage) => Promise<void>][] = [
  ["One command seals an agent in, with no server", seal],
  ["With a gateway, you give an agent a budget, and keep pushes to main for yourself", setBounds],
  ["The agent works in the cage, and goes too far", work],
  ["It oversteps its budget", overspend],
  ["It asks to push", push],
  ["All of that is in a signed ledger, which anyone can check offline", prove],
];
