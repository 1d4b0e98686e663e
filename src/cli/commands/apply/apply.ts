import { join, resolve } from "node:path";
import { toJsonSchema } from "@valibot/to-json-schema";
import type { Command } from "commander";
import { GatehouseError, messageOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import { sha256Hex } from "../../../proof/bytes.ts";
import { isObject } from "../../../wire/json.ts";
import { LIMITS } from "../../../wire/limits.ts";
import { TenantFile } from "../../../wire/tenant-file.ts";
import { saysYes } from "../../kit/ask.ts";
import { type Connection, connect, remote } from "../../kit/connect.ts";
import { homeDirectory } from "../../kit/home.ts";
import { type Line, paint, print, show } from "../../kit/output.ts";
import { readText } from "../../kit/read-file.ts";
import { checkShape, parseYamlFile } from "../../kit/yaml-file.ts";
import { planAgents } from "./agents.ts";
import { planDelegations } from "./delegations.ts";
import { planKeys } from "./keys.ts";
import { Plan, type Step } from "./plan.ts";
import { planRepositories, planServices, planWebhook } from "./resources.ts";
import { planIdentities, planMembers, planPolicy, planSettings } from "./settings.ts";

interface Options extends Connection {
  dryRun?: boolean;
  prune?: boolean;
  keysDir?: string;
  schema?: boolean;
}

const COLOURS = { "+": "green", "~": "yellow", "-": "red" } as const;

export function tenantSchema(): object {
  const schema = toJsonSchema(TenantFile, { errorMode: "ignore", typeMode: "input" });
  return { title: "A Gatehouse tenant", ...schema };
}

async function makePlan(path: string, options: Options): Promise<Plan> {
  const text = await readText(path, LIMITS.bodyBytes);
  const yaml = parseYamlFile(text, path, "FILE_INVALID");
  // An empty file is more likely a failed download than a wish to remove everything.
  if (!isObject(yaml.value)) yaml.refuse([`${path}:1: a tenant's file has keys such as "agents:"`]);
  const file = checkShape(yaml, TenantFile, yaml.value);

  const client = connect(options);
  const [{ tenant_id, role }, { items }, settings] = await Promise.all([
    client.whoami(),
    client.getApplied(),
    client.getSettings(),
  ]);
  if (role !== "admin" && !options.dryRun) {
    const message = `Applying a file takes an admin key, and this key's role is ${role}. Pass --dry-run to see the plan.`;
    throw new GatehouseError("FORBIDDEN", message);
  }
  const plan = new Plan({
    client,
    yaml,
    file,
    recorded: new Set(items),
    isDryRun: options.dryRun ?? false,
    isAdmin: role === "admin",
    record: (change) => client.recordApplied({ ...change, file_digest: sha256Hex(text) }),
  });
  // What watches and what restricts come before what grants, in case the run is cut short.
  await planWebhook(plan);
  await planPolicy(plan);
  await planSettings(plan, settings);
  const agents = await planAgents(plan);
  await planServices(plan);
  await planRepositories(plan);
  await planDelegations(plan, agents, settings.barred);
  planMembers(plan, settings);
  planIdentities(plan, agents, settings);
  const keys = resolve(options.keysDir ?? join(homeDirectory("config"), "keys", tenant_id));
  await planKeys(plan, agents, settings.barred, keys);
  if (plan.faults.length > 0) yaml.refuse(plan.faults);
  return plan;
}

async function runSteps({ context }: Plan, steps: Step[]): Promise<void> {
  for (const [done, { text, path, run }] of steps.entries()) {
    try {
      await run();
    } catch (error) {
      const where = path ? `${context.yaml.locate(path)}: ` : "";
      const rest = `${done} of ${plural(steps.length, "change")} were made. The next run makes the rest.`;
      throw Object.assign(error as Error, {
        message: `${where}${text}\n${messageOf(error)}\n${rest}`,
      });
    }
  }
}

/** Items enter the record before they are made and leave it after they end, so no cut loses one. */
async function carryOut(plan: Plan, removals: Step[]): Promise<void> {
  const { recorded, record } = plan.context;
  const fresh = [...plan.listed].filter((item) => !recorded.has(item));
  const first = fresh.filter((item) => !plan.recordedLast.has(item));
  if (first[0]) await record({ add: first });
  await runSteps(plan, [...plan.steps, ...removals]);
  const remove = removals[0] ? [...recorded].filter((item) => plan.isDropped(item)) : plan.gone;
  if (remove[0] || fresh.length > first.length) await record({ add: fresh, remove });
}

function linesOf({ sign, text, details = [] }: Step): Line[] {
  return [
    paint(COLOURS[sign], `${sign} ${text}`),
    ...details.map((line) => `    ${line}`.trimEnd()),
  ];
}

async function apply(path: string | undefined, options: Options): Promise<void> {
  if (options.schema) return print(JSON.stringify(tenantSchema(), null, 2).split("\n"));
  if (!path)
    throw new GatehouseError(
      "MISSING_FIELDS",
      'Name the file, as in "gatehouse apply tenant.yaml"',
    );
  const plan = await makePlan(path, options);
  const { steps, removals, warnings } = plan;
  if (!options.json) {
    print([...steps, ...removals].flatMap(linesOf));
    print(warnings.map((warning) => paint("yellow", `warning: ${warning}`)));
  }

  const dropped = `${plural(removals.length, "thing")} that the file no longer lists`;
  const mayPrune = (): boolean => options.prune || saysYes(`End the ${dropped}?`, options);
  const pruned = removals.length > 0 && !options.dryRun && mayPrune();
  if (!options.dryRun) await carryOut(plan, pruned ? removals : []);

  const made = options.dryRun ? 0 : steps.length + (pruned ? removals.length : 0);
  const plain = (all: Step[]): object[] =>
    all.map(({ sign, text, details }) => ({ sign, text, details }));
  const isCurrent = steps.length + removals.length === 0;
  show(options, { changes: plain(steps), removals: plain(removals), warnings, made, pruned }, [
    isCurrent
      ? "Nothing to change."
      : options.dryRun
        ? "Nothing was applied."
        : `Made ${plural(made, "change")}.`,
    removals.length > 0 &&
      !pruned &&
      !options.dryRun &&
      paint("yellow", `Still in force: ${dropped}. Pass --prune to end them.`),
  ]);
}

export function define(command: Command): void {
  remote(command, "gatehouse apply tenant.yaml --dry-run")
    .argument("[file]", "the tenant, in YAML or JSON")
    .option("--dry-run", "only show the plan")
    .option("--prune", "end what the file no longer lists, without asking")
    .option("--keys-dir <directory>", "where new keys are saved (default: in the config directory)")
    .option("--schema", "print the file's JSON Schema")
    .action(apply);
}
