/** A key's secret is shown once, so it goes to a file of its own, and never to a log. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { isoTime } from "../../../base/time.ts";
import { namesAnyOf } from "../../../policy/review/identity.ts";
import type { Output } from "../../../wire/routes.ts";
import { readAll } from "../../kit/connect.ts";
import { save } from "../../kit/save.ts";
import type { Agents } from "./agents.ts";
import type { Plan } from "./plan.ts";

type Key = Pick<Output<"whoami">, "role" | "agent_id" | "name" | "expires_at">;

function itemOf({ role, agent_id, name, expires_at }: Key): string {
  const until = expires_at ? ` until ${isoTime(Date.parse(expires_at))}` : "";
  return `${role} key ${name}${agent_id && agent_id !== name ? ` for ${agent_id}` : ""}${until}`;
}

const hasExpired = ({ expires_at }: Key): boolean => Date.parse(expires_at ?? "") <= Date.now();

function fileNameOf({ role, name }: Key): string {
  return `${encodeURIComponent(name ?? "").replaceAll("%40", "@")}.${role}.key`;
}

export async function planKeys(
  plan: Plan,
  agents: Agents,
  barred: string[],
  directory: string,
): Promise<void> {
  const { client, file, recorded, record } = plan.context;
  const all = (await readAll(client.listKeys, (page) => page.keys)).filter(({ name }) => name);
  const live = all.filter((key) => key.revoked_at === null && !hasExpired(key));
  for (const key of live) plan.exists(itemOf(key), () => client.revokeKey({ id: key.id }));
  const [everMade, inForce] = [
    new Set(all.map(itemOf)),
    new Map(live.map((key) => [itemOf(key), key])),
  ];
  const fileNames = new Set<string>();

  for (const [at, { role, agent, name = agent, expires_at }] of file.keys.entries()) {
    const path = ["keys", at];
    if (!name || (role === "agent") !== (agent !== undefined)) {
      plan.fault(path, "must each have an agent, or else a role and a name");
      continue;
    }
    const key = { role, name, agent_id: agent ?? null, expires_at: expires_at ?? null };
    const [item, fileName] = [itemOf(key), fileNameOf(key)];
    // In lower case, since some disks would give both keys one file.
    if (fileNames.has(fileName.toLowerCase()))
      plan.fault(path, `has two ${role} keys named ${name}`);
    fileNames.add(fileName.toLowerCase());
    plan.listed.add(item);
    if (agent && !agents.canUse([...path, "agent"], agent)) continue;

    // This is in the record from before a key is made until its secret is on the disk.
    const unsaved = `unsaved ${item}`;
    const old = inForce.get(item);
    if (old && !recorded.has(unsaved)) continue;
    const obstacle =
      (hasExpired(key) && "has expired") ||
      (namesAnyOf(barred, name) && "is that of a person who was offboarded") ||
      (!old &&
        everMade.has(item) &&
        recorded.has(item) &&
        "was revoked, and stays so until this entry changes");
    if (obstacle) {
      plan.warn(path, `${item} ${obstacle}`);
      continue;
    }
    if (!old && everMade.has(item)) plan.recordedLast.add(item);
    const target = join(directory, fileName);
    const run = async (): Promise<void> => {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      await record({ add: [unsaved] });
      const { api_key } = await (old ? client.rotateKey({ id: old.id }) : client.createKey(key));
      await save(target, [`${api_key}\n`]);
      await record({ remove: [unsaved] });
    };
    const text = `${item}: ${old ? "its secret may not have been saved, so a new one" : "its secret"} goes to ${target}`;
    plan.steps.push({ sign: old ? "~" : "+", text, path, run });
  }
}
