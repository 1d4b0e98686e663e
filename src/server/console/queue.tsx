/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** The requests that wait for people, and those that did. */
import * as v from "valibot";
import { type Queue, type Queued, readQueue } from "../../gateway/approvals/queue.ts";
import { APPROVAL_STATUSES } from "../../wire/approvals.ts";
import { Id, oneOf } from "../../wire/fields.ts";
import { LIMITS } from "../../wire/limits.ts";
import { obstacleTo, Quorum, STATUSES, Status } from "./approval-status.tsx";
import { Filters } from "./filters.tsx";
import { number, span, withQuery } from "./format.ts";
import { parse, redirect, respond } from "./http.ts";
import { Page } from "./layout.tsx";
import { Ago, Badge, Card, Code, Empty, Notice, Pager, Text } from "./parts.tsx";
import type { SignedIn } from "./signed-in.ts";

const PAGE = 50;

const Query = v.object({
  status: v.optional(oneOf([...APPROVAL_STATUSES, "all"]), "pending"),
  agent: v.optional(Id),
  text: v.optional(Id),
  after: v.optional(Id),
});

function Row({ signedIn, approval }: { signedIn: SignedIn; approval: Queued }) {
  const { id, status, action_type, action_target, agent_id, human, cost, preview } = approval;
  const now = signedIn.gateway.store.clock();
  return (
    <a class="row request" href={`${signedIn.home}/approvals/${id}`}>
      <span class="what">
        <strong>
          <Text>{action_type}</Text>
        </strong>{" "}
        {action_target && <Text>{action_target}</Text>}
        {preview && (
          <small>
            <Code>{preview}</Code>
          </small>
        )}
        <small>
          <Text>{agent_id}</Text>
          {human && [" for ", <Text>{human}</Text>]} · <Text>{approval.rules.join(", ")}</Text>
          {cost > 0 && ` · cost ${number(cost)}`} · {id.slice(0, 8)}
        </small>
      </span>
      <Quorum approval={approval} />
      <span class="muted">
        {status === "pending" ? (
          `${span(Date.parse(approval.expires_at) - now)} left`
        ) : (
          <Ago time={approval.created_at} now={now} />
        )}
      </span>
      {approval.obstacle ? (
        <Badge tone="bad">No permit</Badge>
      ) : obstacleTo(signedIn, approval) ? (
        <Status status={status} />
      ) : (
        <Badge tone="info">Needs you</Badge>
      )}
    </a>
  );
}

function Full({ queue: { isFull, agentsAtLimit } }: { queue: Queue }) {
  if (!isFull && agentsAtLimit.length === 0) return null;
  const whose = isFull ? "" : ` for ${agentsAtLimit.join(" and ")}`;
  return (
    <Notice tone="warn">
      {`The queue is full${whose}. New requests are refused until some are decided or expire. The policy's maxPending sets the limit.`}
    </Notice>
  );
}

export async function showQueue(signedIn: SignedIn): Promise<Response> {
  const { context, call, home } = signedIn;
  const query = parse(Query, context.req.query());
  const { status, agent, text, after } = query;
  const queue = await readQueue(
    call,
    { ...query, status: status === "all" ? undefined : status },
    PAGE,
  );
  const { requests, total, hasMore } = queue;
  const link = (changes: object): string =>
    withQuery(home, { ...query, after: undefined, ...changes });
  // A later page is empty once its requests have been decided, so this returns to the first.
  if (after && requests.length === 0) return redirect(context, link({}));
  const tabs = [...Object.entries(STATUSES), ["all", ["All"]] as const];
  const order = status === "pending" ? "Soonest to expire first." : "Newest first.";
  const lead = `Actions that a rule holds until people have reviewed them. ${order}`;
  return respond(
    context,
    <Page signedIn={signedIn} section="Approvals" title="Approvals" lead={lead}>
      <Full queue={queue} />
      <nav class="tabs" aria-label="Status">
        {tabs.map(([name, [label]]) => (
          <a href={link({ status: name })} aria-current={name === status ? "true" : undefined}>
            {label} {name === status && <b>{number(total)}</b>}
          </a>
        ))}
      </nav>
      <Filters agent={agent}>
        <input type="hidden" name="status" value={status} />
        <label>
          Containing
          <input
            name="text"
            value={text}
            placeholder="Action, target, person, id"
            maxlength={LIMITS.idLength}
            autocapitalize="none"
          />
        </label>
      </Filters>
      <Card flush>
        {requests.map((approval) => (
          <Row signedIn={signedIn} approval={approval} />
        ))}
        {total === 0 && (agent || text) && (
          <Empty title="Nothing matches">Try fewer filters.</Empty>
        )}
        {total === 0 && !agent && !text && (
          <Empty title={status === "pending" ? "Nothing is waiting" : "No such requests"}>
            A request appears when an action matches a rule with <code>effect: approval</code>.
          </Empty>
        )}
      </Card>
      <Pager
        links={{ First: after && link({}), Next: hasMore && link({ after: requests.at(-1)?.id }) }}
      />
    </Page>,
  );
}
