import { TABLES } from "../store/lookups.ts";
import type { TenantRow } from "../store/schema.ts";
import type { Input } from "../wire/routes.ts";
import type { Settings } from "../wire/tenants.ts";
import { type Call, change, settingsOf } from "./change.ts";

export function getSettings(call: Call): Promise<Settings> {
  return change(call, [], settingsOf);
}

export function setSettings(call: Call, changed: Input<"setSettings">): Promise<Settings> {
  return change(call, [], (transaction) => {
    const tenant = transaction.tenant as TenantRow;
    transaction.update(TABLES.tenants, { ...tenant, settings: { ...tenant.settings, ...changed } });
    transaction.append("settings.changed", { settings: changed });
    return { ...settingsOf(transaction), ...changed };
  });
}
