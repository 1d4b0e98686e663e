/** The mode, the policy, the plain settings, the members and the identities. */
import { namesAnyOf } from "../../../policy/review/identity.ts";
import { canonicalize } from "../../../proof/canonical.ts";
import type { Identity } from "../../../wire/identities.ts";
import type { Settings } from "../../../wire/tenants.ts";
import { describeChanges, failuresOf, warningsOf } from "../authority/policy.ts";
import { policyIn } from "../authority/policy-file.ts";
import type { Agents } from "./agents.ts";
import type { Plan } from "./plan.ts";

export async function planPolicy(plan: Plan): Promise<void> {
  const { client, file, yaml } = plan.context;
  if (!file.policy) return;
  const read = policyIn(yaml);
  plan.faults.push(...failuresOf(read));
  plan.warnings.push(...warningsOf(read));
  const old = await client.getPolicy();
  const details = describeChanges(old, read.policy);
  if (details.length === 0) return;
  plan.steps.push({
    sign: "~",
    text: "policy. Approvals not yet used must be asked for again",
    details,
    path: ["policy"],
    run: () => client.setPolicy({ ...read.policy, version: old.version }),
  });
}

export async function planSettings(plan: Plan, old: Settings): Promise<void> {
  const { client, file } = plan.context;
  for (const [name, value] of Object.entries(file.settings)) {
    const was = old[name as keyof Settings];
    if (was === value) continue;
    const run = () => client.setSettings({ [name]: value });
    plan.steps.push({
      sign: "~",
      text: `${name} ${was} becomes ${value}`,
      path: ["settings", name],
      run,
    });
  }

  const [{ mode }, { active_mode }] = [file, await client.getModes()];
  if (!mode && active_mode === "observe") {
    plan.warn([], 'the tenant only observes, and lets most denials through. Add "mode: enforce"');
  } else if (mode && mode !== active_mode && active_mode === "emergency") {
    plan.warn(["mode"], 'the mode stays emergency, which only "gatehouse mode" ends');
  } else if (mode && mode !== active_mode) {
    const text = `mode ${active_mode} becomes ${mode}`;
    plan.steps.push({ sign: "~", text, path: ["mode"], run: () => client.setMode({ mode }) });
  }
}

const plainName = (name: string): string => name.toLowerCase().replace(/^@/, "");

/** Each step reads the list again, and so keeps what others have changed in it. */
export function planMembers(plan: Plan, old: Settings): void {
  const { client, file } = plan.context;
  const set = async (name: string, role?: Settings["members"][string]): Promise<unknown> => {
    const { members } = await client.getSettings();
    const others = Object.entries(members).filter(([other]) => plainName(other) !== name);
    return client.setSettings({
      members: Object.fromEntries(role ? [...others, [name, role]] : others),
    });
  };
  const roles = new Map(Object.entries(old.members).map(([name, role]) => [plainName(name), role]));
  for (const name of roles.keys()) plan.exists(`member ${name}`, () => set(name));
  for (const [written, role] of Object.entries(file.members)) {
    const [path, name] = [["members", written], plainName(written)];
    plan.list(path, `member ${name}`);
    if (namesAnyOf(old.barred, name)) plan.warn(path, `${name} was offboarded, and is no member`);
    else if (roles.get(name) !== role) {
      const sign = roles.has(name) ? "~" : "+";
      plan.steps.push({ sign, text: `member ${name}: ${role}`, path, run: () => set(name, role) });
    }
  }
}

export function planIdentities(plan: Plan, agents: Agents, old: Settings): void {
  const { client, file } = plan.context;
  const set = async (name: string, ...wanted: Identity[]): Promise<unknown> => {
    const others = (await client.getSettings()).identities.filter((other) => other.name !== name);
    return client.setSettings({ identities: [...others, ...wanted] });
  };
  for (const { name } of old.identities)
    plan.exists(`identity ${name}`, () => set(name), ", and its keys");
  for (const [at, identity] of file.identities.entries()) {
    const [path, { name, agent, issuer, claims }] = [["identities", at], identity];
    plan.list(path, `identity ${name}`);
    const was = old.identities.find((other) => other.name === name);
    if (!agents.canUse([...path, "agent"], agent)) continue;
    if (was && canonicalize(was) === canonicalize(identity)) continue;
    const text = `identity ${name}: keys for ${agent}, to tokens of ${issuer} with ${canonicalize(claims)}`;
    plan.steps.push({ sign: was ? "~" : "+", text, path, run: () => set(name, identity) });
  }
}
