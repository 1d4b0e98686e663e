import { isoTime } from "../../base/time.ts";
import { canonicalize } from "../../proof/canonical.ts";
import { type ServiceRow, services } from "../../store/schema/services.ts";
import { BY } from "../../store/writer/lookups.ts";
import { invalidField } from "../../wire/api-error.ts";
import { apiOf } from "../../wire/forges.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { isModelKind, KIND_DEFAULTS, type Service } from "../../wire/services.ts";
import type { Call } from "../change.ts";
import { readPage } from "../page.ts";
import {
  type Opened,
  openResource,
  type ResourceKind,
  removeResource,
  servedFor,
  setResource,
  settingsIn,
} from "./resource.ts";

export type OpenService = Opened<ServiceRow>;

const SERVICE: ResourceKind<ServiceRow> = {
  noun: "service",
  lookup: BY.service,
  notFound: "SERVICE_NOT_FOUND",
  addCommand: "gatehouse service add",
  githubApiOf: (upstream) => apiOf("github", upstream),
};

function present(call: Call, row: ServiceRow): Service {
  const url = `${call.url}/services/${row.name}`;
  return { ...settingsIn(row), url, updated_at: isoTime(row.updated_at) };
}

export async function setService(call: Call, input: Input<"setService">): Promise<Service> {
  const { name, kind, credential, hold_seconds } = input;
  const upstream = input.upstream ?? KIND_DEFAULTS[kind].upstream;
  if (!upstream) throw invalidField("upstream", `is needed for a service of the kind ${kind}`);
  const [auth, prices] = [input.auth ?? KIND_DEFAULTS[kind].auth ?? "bearer", input.prices ?? {}];
  if (!isModelKind(kind) && Object.keys(prices).length > 0) {
    throw invalidField("prices", "are for models. Give the kind anthropic, openai or gemini");
  }

  return setResource(call, SERVICE, name, { upstream, credential }, (transaction, save) => {
    const old = transaction.one(BY.service, name);
    // In another header, upstream might store the credential where it can be read back.
    const isMoved = old?.has_credential && canonicalize(old.auth) !== canonicalize(auth);
    if (isMoved && credential === undefined) {
      throw invalidField("credential", "must be sent again, or as null, when auth changes");
    }
    const row = save({ name, kind, auth, hold_seconds, prices });
    // An entry has a `kind` of its own.
    const { kind: _, ...settings } = settingsIn(row);
    const credential_changed = credential !== undefined;
    transaction.append("service.set", { ...settings, service_kind: kind, credential_changed });
    return present(call, row);
  });
}

export async function removeService(
  call: Call,
  { name }: Input<"removeService">,
): Promise<Service> {
  const row = await removeResource(call, SERVICE, name, (transaction) => {
    transaction.append("service.removed", { name });
  });
  return present(call, row);
}

export async function listServices(
  call: Call,
  query: Input<"listServices">,
): Promise<Output<"listServices">> {
  const where = servedFor(services, call);
  const [rows, page] = await readPage(call.store, services, where, services.seq, query);
  return { services: rows.map((row) => present(call, row)), ...page };
}

export function openService(call: Call, name: string): Promise<OpenService> {
  return openResource(call, SERVICE, name);
}
