/** What is particular to Deno. conformance.test.ts has what it shares. */
import { expect, test } from "bun:test";
import { refundDesk } from "../support/approvals.ts";
import { onDeno } from "../support/runtimes.ts";
import { until } from "../support/serve.ts";

test("it logs only JSON lines, names a port that is taken, and drains on SIGTERM", async () => {
  await using site = await onDeno();
  await expect(onDeno({ PORT: new URL(site.url).port })).rejects.toThrow("Set PORT or HOST");

  const { ask, admin } = await refundDesk(site);
  const waiting = admin.getApproval({ id: await ask(), wait: 60 });
  await admin.whoami();
  await until(() => site.output.stderr.includes("/api/v1/whoami"));
  expect(await site.stop()).toBe(0);
  expect((await waiting).status).toBe("pending");
  for (const line of site.output.stderr.trim().split("\n")) expect(line).toStartWith('{"time"');
});
