import { TABLES } from "../store/lookups.ts";
import type { TenantRow } from "../store/schema.ts";
import type { Input } from "../wire/routes.ts";
import type { Settings } from "../wire/tenants.ts";
import { type Call, change, settingsOf } from "./change.ts";
import { prepareSlackChange } from "./slack/connection.ts";

export function getSettings(call: Call): Promise<Settings> {
  return change(call, [], settingsOf);
}

export async function setSettings(call: Call, sent: Input<"setSettings">): Promise<Settings> {
  const { slack, ...plain } = sent;
  const changeSlack = slack === undefined ? undefined : await prepareSlackChange(call, slack);
  return change(call, [], (transaction) => {
    const changed = changeSlack ? { ...plain, slack: changeSlack(transaction) } : plain;
    const tenant = transaction.tenant as TenantRow;
    transaction.update(TABLES.tenants, { ...tenant, settings: { ...tenant.settings, ...changed } });
    transaction.append("settings.changed", { settings: changed });
    return { ...settingsOf(transaction), ...changed };
  });
}
