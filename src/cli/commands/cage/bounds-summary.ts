/** What a run with a budget or a seal prints for people. */
import { plural } from "../../../base/text.ts";
import type { BoundsReport, HostTraffic } from "../../../cage/enclosure.ts";
import type { Bounds } from "../../../cage/seal/bounds.ts";
import type { GatewayRun } from "../../../cage/seal/gateway.ts";
import { type HostPattern, spellHost } from "../../../protect/hosts.ts";
import type { SpendReport } from "../../../wire/spend.ts";

/** Cents, and below a dollar as many more digits as it takes to show that something was spent. */
function dollars(amount: number): string {
  return `$${amount.toFixed(amount < 1 ? 6 : 2).replace(/(\.\d\d\d*?)0+$/, "$1")}`;
}

function budgetLine({ unmetered, seal }: Bounds, run: GatewayRun, budget?: number): string {
  const metered = run.services.filter((one) => one.in_budget).map(({ name }) => name);
  if (unmetered) return `cage: no spend is counted or capped. ${unmetered}`;
  if (metered.length === 0 && !run.isTeams) {
    return "cage: no spend is counted or capped: no provider's key is set, and a subscription has none to meter";
  }
  const limit = run.delegation.spend_limit;
  const parts = [
    limit === null ? "no budget; counting spend" : `budget ${dollars(limit)}`,
    limit !== null && limit < (budget ?? Infinity) && "(all that the agent has left)",
    metered.length > 0 && `for ${metered.join(", ")}`,
    run.isTeams && `at ${run.url}`,
  ];
  const caveat = "; not sealed, so it bounds only an agent that does not look for a way round";
  return `cage: ${parts.filter(Boolean).join(" ")}${seal ? "" : caveat}`;
}

export function boundsStartLines(
  bounds: Bounds,
  run: GatewayRun,
  budget: number | undefined,
  named: HostPattern[],
): string[] {
  const { seal, permissions } = bounds;
  const signsIn = !!seal?.signInHosts.length;
  const hosts = run.isTeams
    ? "the gateway's services, and what its rules allow"
    : [
        "models, remotes, package registries",
        ...(signsIn ? ["its sign-in"] : []),
        ...named.map(spellHost),
      ].join(", ");
  return [
    ...(seal ? [`cage: sealed; the command can reach only ${hosts}`] : []),
    ...(seal?.blanked ?? []).map(
      (path) => `cage: ${path} holds a key; the command gets a read-only copy without it`,
    ),
    ...(permissions.length > 0
      ? [`cage: the agent edits and runs commands without asking (${permissions.join(" ")})`]
      : []),
    budgetLine(bounds, run, budget),
  ];
}

function hostLines({ host, service, reached, refused, failed, remedy }: HostTraffic): string[] {
  const times = (count: number): string => plural(count, service ? "call" : "connection");
  const name = service ? `${service} at ${host}` : host;
  return [
    reached > 0 && `reached ${name} (${times(reached)})`,
    failed > 0 && `could not reach ${name} (${times(failed)})`,
    refused > 0 && `refused ${name} (${times(refused)})${remedy ? `; to allow it, ${remedy}` : ""}`,
  ].filter((line) => line !== false);
}

export function boundsLines({ spend, hosts = [] }: Partial<BoundsReport>): string[] {
  if (!spend) return [];
  const { spent, limit, metered, refused_calls } = spend;
  const of = limit === null ? "" : ` of ${dollars(limit)}`;
  const end = refused_calls > 0 ? `; the budget stopped ${plural(refused_calls, "call")}` : "";
  const amount = spent === null ? "an unknown amount" : dollars(spent);
  const isCounted = metered.length > 0 || !!spent;
  return [
    isCounted ? `spent ${amount}${of}${end}` : "no spend was counted",
    // Only so many lines are shown, and the hosts that were reached matter most.
    ...hosts.filter(({ reached }) => reached > 0).flatMap(hostLines),
    ...hosts.filter(({ reached }) => reached === 0).flatMap(hostLines),
  ];
}

export function guessedPriceLines({ by_model }: SpendReport): string[] {
  const names = by_model.filter(({ estimated }) => estimated > 0).map(({ name }) => name);
  const line = `  No price is known for ${names.slice(0, 5).join(", ")}, so a high one was counted. Your bill may differ.`;
  return names.length > 0 ? [line] : [];
}
