/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** Who may do what on whose authority, how much of each budget is left, and revoking. */
import * as v from "valibot";
import { plural } from "../../base/text.ts";
import {
  type DelegationNode,
  type Dependents,
  readDependents,
  readNode,
  readTree,
} from "../../gateway/authority/delegation-tree.ts";
import { revoke } from "../../gateway/authority/revoke.ts";
import { type Delegation, Revocation } from "../../wire/authority.ts";
import { counter, Id, oneOf } from "../../wire/fields.ts";
import { LIMITS } from "../../wire/limits.ts";
import { Budget } from "./budget.tsx";
import { describeEnding } from "./ending.tsx";
import { Choice, Filters } from "./filters.tsx";
import { number, utc } from "./format.ts";
import { parse, redirect, respond } from "./http.ts";
import { Page } from "./layout.tsx";
import { Badge, Card, Code, Empty, Facts, Notice, Older, Text, type Tone } from "./parts.tsx";
import { formToken, may, readOwnForm, type SignedIn } from "./signed-in.ts";

const STANDINGS: Record<DelegationNode["standing"], [label: string, Tone]> = {
  active: ["Active", "good"],
  restricted: ["Agent restricted", "warn"],
  suspended: ["Agent suspended", "bad"],
  cut_off: ["Cut off above", "bad"],
  revoked: ["Revoked", "bad"],
  expired: ["Expired", "quiet"],
};

const Query = v.object({
  show: v.optional(oneOf(["current", "all"]), "current"),
  agent: v.optional(Id),
  before: v.optional(counter()),
});

function Standing({ node }: { node: DelegationNode }) {
  const [label, tone] = STANDINGS[node.standing];
  return <Badge tone={tone}>{label}</Badge>;
}

function WillEnd({ dependents: { delegations, agents, holders } }: { dependents: Dependents }) {
  if (delegations === 0)
    return <p>This ends it at once. Nothing in force was delegated from it.</p>;
  return (
    <>
      <Notice tone="warn">
        This ends it at once, and with it {plural(delegations, "delegation")} below it, held by{" "}
        {plural(agents, "agent")}.
      </Notice>
      <ul class="holders">
        {holders.map(([agent, count]) => (
          <li>
            <Text>{agent}</Text>
            {count > 1 && `: ${number(count)}`}
          </li>
        ))}
        {agents > holders.length && <li>and {number(agents - holders.length)} more</li>}
      </ul>
    </>
  );
}

const canRevoke = (signedIn: SignedIn, { status }: Delegation): boolean =>
  status === "active" && may(signedIn, "revoke");

function TreeRow({ signedIn, node }: { signedIn: SignedIn; node: DelegationNode }) {
  const { delegation, standing, children } = node;
  const { id, parent_agent_id, child_agent_id, human, scope, expires_at } = delegation;
  return (
    <li>
      <div class="row grant">
        <span class="what">
          <strong>
            <Text>{child_agent_id}</Text>
          </strong>{" "}
          <span class="muted">
            from <Text>{parent_agent_id}</Text>
            {human && !delegation.parent_delegation_id && [", for ", <Text>{human}</Text>]}
          </span>{" "}
          {standing !== "active" && <Standing node={node} />}
          <small>
            <Code>{scope.replaceAll(",", ", ")}</Code>
            {expires_at && ` · until ${utc(expires_at)}`}
          </small>
        </span>
        <Budget of={delegation} left={node.left} />
        <a class="button" href={`${signedIn.home}/delegations/${id}`}>
          {canRevoke(signedIn, delegation) ? "Revoke…" : "Details"}
        </a>
      </div>
      {children.length > 0 && (
        <ul>
          {children.map((below) => (
            <TreeRow signedIn={signedIn} node={below} />
          ))}
        </ul>
      )}
    </li>
  );
}

export async function showDelegations(signedIn: SignedIn): Promise<Response> {
  const query = parse(Query, signedIn.context.req.query());
  const { roots, next } = await readTree(signedIn.call, {
    ...query,
    withEnded: query.show === "all",
  });
  const lead = "What an agent spends counts against every budget above it.";
  const choices = { current: "Current", all: "Also ended" };
  return respond(
    signedIn.context,
    <Page signedIn={signedIn} section="Delegations" title="Delegations" lead={lead}>
      <Filters agent={query.agent}>
        <Choice label="Show" name="show" value={query.show} of={choices} />
      </Filters>
      <Card flush>
        <ul class="tree">
          {roots.map((node) => (
            <TreeRow signedIn={signedIn} node={node} />
          ))}
        </ul>
        {roots.length === 0 && (
          <Empty title="No such delegations">
            Grant one with <code>gatehouse delegate</code>.
          </Empty>
        )}
      </Card>
      <Older path={`${signedIn.home}/delegations`} query={query} next={next} />
    </Page>,
  );
}

export async function showDelegation(signedIn: SignedIn): Promise<Response> {
  const { context, call, home } = signedIn;
  const node = await readNode(call, context.req.param("id") ?? "");
  const { delegation } = node;
  const { id, parent_delegation_id: parent, expires_at, resets_at, revoked_at } = delegation;
  const lead = <Standing node={node} />;
  return respond(
    context,
    <Page signedIn={signedIn} section="Delegations" title="Delegation" lead={lead}>
      <Card title="Terms" aside={<a href={`${home}/entries/${id}`}>Receipt and proof</a>}>
        <Facts
          of={[
            ["To", delegation.child_agent_id],
            ["From", delegation.parent_agent_id],
            ["Acting for", delegation.human],
            ["Scope", <Code>{delegation.scope.replaceAll(",", ", ")}</Code>],
            ["Budget", <Budget of={delegation} left={node.left} />],
            ["Resets", resets_at && utc(resets_at)],
            ["Granted", `${delegation.created_at} UTC`],
            ["Expires", expires_at && utc(expires_at)],
            ["Revoked", revoked_at && `${revoked_at} UTC`],
            ["Part of", parent && <a href={`${home}/delegations/${parent}`}>Its parent</a>],
          ]}
        />
      </Card>
      {revoked_at && (await describeEnding(signedIn, id, Infinity, "How it ended"))}
      {canRevoke(signedIn, delegation) && (
        <Card title="Revoke">
          <form method="post" action={`${home}/delegations/${id}/revoke`} class="stack">
            <WillEnd dependents={await readDependents(call, id)} />
            <label>
              Reason (optional). The ledger keeps it.
              <textarea name="reason" rows={2} maxlength={LIMITS.textLength} />
            </label>
            <div class="actions">
              <button
                class="danger"
                type="submit"
                name="csrf"
                value={formToken(signedIn, "revoke", id)}
              >
                Revoke
              </button>
              <small>It cannot be undone.</small>
            </div>
          </form>
        </Card>
      )}
    </Page>,
  );
}

export async function submitRevocation(signedIn: SignedIn): Promise<Response> {
  const { context, call, home } = signedIn;
  const target_id = context.req.param("id") ?? "";
  const { reason } = await readOwnForm(signedIn, "revoke", target_id);
  const revoked_by = call.caller.name ?? undefined;
  await revoke(
    call,
    parse(Revocation, { target_type: "delegation", target_id, revoked_by, reason }),
  );
  return redirect(context, `${home}/delegations/${target_id}`);
}
