/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** The tenant as it is set up: agents, keys, services, repositories and the policy. It changes nothing. */
import type { Child } from "hono/jsx";
import * as v from "valibot";
import { listAgents } from "../../gateway/authority/agents.ts";
import { listRepositories } from "../../gateway/resources/repositories.ts";
import { listServices } from "../../gateway/resources/services.ts";
import { listKeys } from "../../gateway/tenants/keys.ts";
import { counter, oneOf } from "../../wire/fields.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { number, utc, withQuery } from "./format.ts";
import { parse, respond } from "./http.ts";
import { Page } from "./layout.tsx";
import { Badge, Card, Code, Empty, Pager, Text, type Tone } from "./parts.tsx";
import { policyInForce } from "./policy.tsx";
import type { SignedIn } from "./signed-in.ts";

interface Item {
  name: string;
  kind: string;
  details: Child[];
  standing: [label: string, Tone];
  href?: string;
}

type List = (
  signedIn: SignedIn,
  page: Input<"listKeys">,
) => Promise<{ items: Item[]; total: number }>;

const POSTURES: Record<Output<"listAgents">["agents"][number]["status"], Item["standing"]> = {
  active: ["Active", "good"],
  restricted: ["Restricted", "warn"],
  suspended: ["Suspended", "bad"],
  revoked: ["Revoked", "quiet"],
};

const credential = (isHeld: boolean): Item["standing"] =>
  isHeld ? ["Credential held", "good"] : ["No credential", "quiet"];

const agents: List = async ({ call, home }, page) => {
  const { agents, total } = await listAgents(call, page);
  const items = agents.map(
    ({ agent_id, name, agent_type, is_root, status, restricted_scopes, created_at }) => ({
      name: agent_id,
      kind: is_root ? "root" : agent_type,
      details: [
        name,
        status === "restricted" && `may not use ${restricted_scopes.join(", ")}`,
        `created ${created_at} UTC`,
      ],
      standing: POSTURES[status],
      href: withQuery(`${home}/activity`, { agent: agent_id }),
    }),
  );
  return { items, total };
};

const keys: List = async ({ call }, page) => {
  const { keys, total } = await listKeys(call, page);
  const items = keys.map(
    ({ id, name, role, agent_id, expires_at, revoked_at, last_used_at }): Item => {
      const hasExpired = expires_at !== null && Date.parse(expires_at) <= call.store.clock();
      const expiry = expires_at
        ? `${hasExpired ? "expired" : "expires"} ${utc(expires_at)}`
        : "never expires";
      return {
        name: name ?? "Unnamed key",
        kind: agent_id ? `${role} key of ${agent_id}` : `${role} key`,
        details: [
          last_used_at ? `last used ${last_used_at} UTC` : "no use recorded",
          revoked_at ? `revoked ${revoked_at} UTC` : expiry,
          <code>{id}</code>,
        ],
        standing: revoked_at
          ? ["Revoked", "quiet"]
          : hasExpired
            ? ["Expired", "quiet"]
            : ["Active", "good"],
      };
    },
  );
  return { items, total };
};

const services: List = async ({ call }, page) => {
  const { services, total } = await listServices(call, page);
  const items = services.map(({ name, kind, upstream, url, has_credential }) => ({
    name,
    kind,
    details: [<Code>{upstream}</Code>, `agents call ${url}`],
    standing: credential(has_credential),
  }));
  return { items, total };
};

const repositories: List = async ({ call }, page) => {
  const { repositories, total } = await listRepositories(call, page);
  const items = repositories.map(({ repository, upstream, url, has_credential }) => ({
    name: repository,
    kind: "git",
    details: [<Code>{upstream}</Code>, `agents clone ${url}`],
    standing: credential(has_credential),
  }));
  return { items, total };
};

const LISTS = {
  agents: ["Agents", agents, "gatehouse agents add"],
  keys: ["Keys", keys, "gatehouse keys create"],
  services: ["Services", services, "gatehouse service add"],
  repositories: ["Repositories", repositories, "gatehouse repo add"],
} satisfies Record<string, [label: string, List, command: string]>;
type ListName = keyof typeof LISTS;

const Query = v.object({
  show: v.optional(oneOf([...(Object.keys(LISTS) as ListName[]), "policy"]), "agents"),
  offset: v.optional(counter(), 0),
});

function Row({ item: { name, kind, details, standing, href } }: { item: Item }) {
  const Tag = href ? "a" : "div";
  const shown = details
    .filter(Boolean)
    .map((it) => (typeof it === "string" ? <Text>{it}</Text> : it));
  return (
    <Tag class="row item" href={href}>
      <span class="what">
        <strong>
          <Text>{name}</Text>
        </strong>{" "}
        <span class="muted">
          <Text>{kind}</Text>
        </span>
        <small>{shown.flatMap((detail, at) => (at === 0 ? [detail] : [" · ", detail]))}</small>
      </span>
      <Badge tone={standing[1]}>{standing[0]}</Badge>
    </Tag>
  );
}

async function listed(signedIn: SignedIn, show: ListName, offset: number): Promise<Child> {
  const [[label, list, command], limit] = [LISTS[show], LIMITS.pageSize];
  const { items, total } = await list(signedIn, { limit, offset, sort: "created_at:desc" });
  const from = (start: number): string =>
    withQuery(`${signedIn.home}/setup`, { show, offset: start });
  return (
    <>
      <Card flush title={label} aside={total > 1 && `${number(total)}, newest first`}>
        {items.map((item) => (
          <Row item={item} />
        ))}
        {total === 0 && (
          <Empty title={`No ${show}`}>
            Add one with <code>{command}</code>.
          </Empty>
        )}
      </Card>
      <Pager
        links={{
          Newer: offset > 0 && from(Math.max(0, offset - limit)),
          Older: offset + limit < total && from(offset + limit),
        }}
      />
    </>
  );
}

export async function showSetup(signedIn: SignedIn): Promise<Response> {
  const { context, call, home } = signedIn;
  const { show, offset } = parse(Query, context.req.query());
  const tabs = [...Object.entries(LISTS), ["policy", ["Policy"]] as const];
  const lead = "What is in force now. Change it with the command line or the API.";
  return respond(
    context,
    <Page signedIn={signedIn} section="Setup" title="Setup" lead={lead}>
      <nav class="tabs" aria-label="Part">
        {tabs.map(([name, [label]]) => (
          <a href={`${home}/setup?show=${name}`} aria-current={name === show ? "true" : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {show === "policy" ? await policyInForce(call) : await listed(signedIn, show, offset)}
    </Page>,
  );
}
