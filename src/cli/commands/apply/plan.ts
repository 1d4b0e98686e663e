/**
 * What a run of `apply` would do. Each part of the file is compared with the tenant as it is now, so
 * a second run finds nothing to do, and one that follows an interrupted run finds the rest.
 */
import * as v from "valibot";
import type { Client } from "../../../client/index.ts";
import type { TenantFile } from "../../../wire/tenant-file.ts";
import type { Path, YamlFile } from "../../kit/yaml-file.ts";

export interface Step {
  sign: "+" | "~" | "-";
  text: string;
  details?: string[];
  /** Where the file asks for it. */
  path?: Path;
  run(): Promise<unknown>;
}

export interface PlanContext {
  client: Client;
  yaml: YamlFile;
  file: TenantFile;
  /** The items that the file has listed in earlier runs. */
  recorded: Set<string>;
  isDryRun: boolean;
  /** An auditor can plan too, but cannot compare a secret with the stored one. */
  isAdmin: boolean;
  /** Adds to, and removes from, the gateway's record of listed items. */
  record(change: { add?: string[]; remove?: string[] }): Promise<unknown>;
}

export class Plan {
  readonly context: PlanContext;
  readonly steps: Step[] = [];
  readonly faults: string[] = [];
  readonly warnings: string[] = [];
  /** What the file lists now, each as an item such as `agent ci`. */
  readonly listed = new Set<string>();
  /** Items that enter the record only once they exist. Any earlier, they would look revoked by hand. */
  readonly recordedLast = new Set<string>();
  readonly #removable: [item: string, Step][] = [];

  constructor(context: PlanContext) {
    this.context = context;
  }

  fault(path: Path, problem: string): void {
    this.faults.push(this.context.yaml.describe({ path, problem }));
  }

  warn(path: Path, text: string): void {
    this.warnings.push(`${this.context.yaml.locate(path)}: ${text}`);
  }

  list(path: Path, item: string): void {
    if (this.listed.has(item)) this.fault(path, `lists the ${item} twice`);
    this.listed.add(item);
  }

  /** Says how to end something that the tenant has. That is done only if the file has dropped it. */
  exists(item: string, run: Step["run"], effect = ""): void {
    this.#removable.push([item, { sign: "-", text: `${item}${effect}`, run }]);
  }

  isDropped(item: string): boolean {
    return this.context.recorded.has(item) && !this.listed.has(item);
  }

  /** In the reverse of the order in which things are made. */
  get removals(): Step[] {
    return this.#removable
      .flatMap(([item, step]) => (this.isDropped(item) ? [step] : []))
      .reverse();
  }

  /** The dropped items that need no removal, since they have gone some other way. */
  get gone(): string[] {
    const existing = new Set(this.#removable.map(([item]) => item));
    return [...this.context.recorded].filter((item) => this.isDropped(item) && !existing.has(item));
  }

  /** A variable's value. A dry run does without it, so that a pull request needs no secrets. */
  variable(path: Path, name: string, schema: v.GenericSchema<string>): string | undefined {
    if (!this.context.isAdmin) {
      this.warn(path, `${name} was not compared, which takes an admin key`);
      return undefined;
    }
    const value = process.env[name]?.trim();
    const { issues, output } = v.safeParse(schema, value);
    if (!issues) return output;
    if (value) this.fault(path, `names ${name}, which ${issues[0].message}`);
    else if (this.context.isDryRun) this.warn(path, `${name} is not set, so it was not compared`);
    else this.fault(path, `names ${name}, which is not set`);
    return undefined;
  }
}
