/** Services, repositories and the webhook: all that has a secret, which comes from a variable. */
import * as v from "valibot";
import { sha256Hex } from "../../../proof/bytes.ts";
import { canonicalize } from "../../../proof/canonical.ts";
import { text } from "../../../wire/fields.ts";
import { Token } from "../../../wire/repositories.ts";
import { KIND_DEFAULTS } from "../../../wire/services.ts";
import { WebhookSecret } from "../../../wire/webhook.ts";
import { readAll } from "../../kit/connect.ts";
import type { Path } from "../../kit/yaml-file.ts";
import { appCredential } from "../doors/credential.ts";
import type { Plan } from "./plan.ts";

interface Resource {
  kind: "service" | "repository";
  name: string;
  path: Path;
  variable: string | undefined;
  githubApp: string | undefined;
  /** With their defaults, as the gateway would list them. */
  settings: { upstream: string };
  old: Record<string, unknown> | undefined;
  set(credential: string | undefined): Promise<unknown>;
}

/** The gateway never gives a secret back, so it is asked whether a digest is the stored one's. */
async function hasChanged({ context }: Plan, name: string, secret: string): Promise<boolean> {
  return !(await context.client.compareSecret({ name, digest: sha256Hex(secret) })).is_same;
}

function readUrl(plan: Plan, path: Path, address: string): URL | undefined {
  const url = URL.parse(address);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  plan.fault(path, "must be an https URL, with no user name or password in it");
  return undefined;
}

function credentialOf(plan: Plan, { path, variable, githubApp }: Resource): string | undefined {
  if (!variable) {
    if (githubApp) plan.fault([...path, "github_app"], "needs its key in credential_env");
    return undefined;
  }
  const AppKey = v.pipe(
    v.string(),
    v.transform((pem) => appCredential(githubApp ?? "", pem)),
    v.string("is not a private key. Give it the text of the app's .pem file"),
  );
  return plan.variable([...path, "credential_env"], variable, githubApp ? AppKey : Token);
}

async function planResource(plan: Plan, resource: Resource): Promise<void> {
  const { kind, name, path, variable, settings, old, set } = resource;
  plan.list(path, `${kind} ${name}`);
  const credential = credentialOf(plan, resource);
  const upstream = readUrl(plan, [...path, "upstream"], settings.upstream)?.href.replace(
    /\/+$/,
    "",
  );
  const changes = Object.entries({ ...settings, upstream })
    .filter(
      ([field, value]) => !old || canonicalize(value ?? null) !== canonicalize(old[field] ?? null),
    )
    .map(
      ([field, value]) => `${field} ${typeof value === "string" ? value : JSON.stringify(value)}`,
    );
  const isNew = old
    ? credential && (await hasChanged(plan, `${kind}:${name}`, credential))
    : variable;
  if (isNew) changes.push(`credential from ${variable}`);
  if (changes.length === 0) return;
  const text = `${kind} ${name}: ${changes.join(", ")}`;
  plan.steps.push({ sign: old ? "~" : "+", text, path, run: () => set(credential) });
}

const ERASED = ", and its credential";

export async function planServices(plan: Plan): Promise<void> {
  const { client, file } = plan.context;
  const all = await readAll(client.listServices, (page) => page.services);
  for (const { name } of all)
    plan.exists(`service ${name}`, () => client.removeService({ name }), ERASED);
  for (const [name, { credential_env, github_app, ...given }] of Object.entries(file.services)) {
    const defaults = KIND_DEFAULTS[given.kind];
    const settings = {
      ...given,
      upstream: given.upstream ?? defaults.upstream ?? "",
      auth: given.auth ?? defaults.auth ?? "bearer",
      prices: given.prices ?? {},
    };
    await planResource(plan, {
      kind: "service",
      name,
      path: ["services", name],
      variable: credential_env,
      githubApp: github_app,
      settings,
      old: all.find((other) => other.name === name),
      set: (credential) => client.setService({ name, ...settings, credential }),
    });
  }
}

function ownerAndName(repository: string): { owner: string; name: string } {
  const [owner = "", name = ""] = repository.split("/");
  return { owner, name };
}

export async function planRepositories(plan: Plan): Promise<void> {
  const { client, file } = plan.context;
  const all = await readAll(client.listRepositories, (page) => page.repositories);
  for (const { repository } of all) {
    plan.exists(
      `repository ${repository}`,
      () => client.removeRepository(ownerAndName(repository)),
      ERASED,
    );
  }
  for (const [name, { credential_env, github_app, ...settings }] of Object.entries(
    file.repositories,
  )) {
    await planResource(plan, {
      kind: "repository",
      name,
      path: ["repositories", name],
      variable: credential_env,
      githubApp: github_app,
      settings,
      old: all.find(({ repository }) => repository === name),
      set: (credential) => client.setRepository({ ...ownerAndName(name), ...settings, credential }),
    });
  }
}

export async function planWebhook(plan: Plan): Promise<void> {
  const { client, file } = plan.context;
  const old = (await client.getWebhook()).origin;
  if (old) plan.exists("webhook", () => client.removeWebhook());
  if (!file.webhook) return;
  const [path, { url_env, secret_env }] = [["webhook"], file.webhook];
  plan.list(path, "webhook");
  const url = url_env
    ? plan.variable([...path, "url_env"], url_env, text())
    : file.webhook.url?.trim();
  const secret = plan.variable([...path, "secret_env"], secret_env, WebhookSecret);
  const origin = url
    ? readUrl(plan, [...path, url_env ? "url_env" : "url"], url)?.origin
    : undefined;
  const isSame =
    url && secret
      ? !(await hasChanged(plan, "webhook", JSON.stringify([url, secret])))
      : old === (origin ?? old);
  if (old && isSame) return;
  plan.steps.push({
    sign: old ? "~" : "+",
    text: `webhook: every entry goes to ${origin ?? url_env}`,
    path,
    run: () => client.setWebhook({ url: url ?? "", secret }),
  });
}
