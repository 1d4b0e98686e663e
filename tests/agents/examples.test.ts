import { expect, test } from "bun:test";
import { join } from "node:path";
import { executable } from "../support/executable.ts";
import { gatehouse, ROOT } from "../support/serve.ts";

const program = [await executable()];

test.concurrent.each(["coding-agent", "mcp-files", "refunds"])(
  "the starter policy %s passes its tests, with no warning",
  async (name) => {
    const file = join(ROOT, "docs/examples", `${name}.yaml`);
    const run = async (verb) =>
      JSON.parse((await gatehouse(["policy", verb, file, "--json"], { program })).stdout);
    const { tests } = Bun.YAML.parse(await Bun.file(file).text());
    expect(await run("test")).toEqual({ passed: tests.length, failures: [] });
    expect((await run("check")).warnings).toEqual([]);
  },
);
