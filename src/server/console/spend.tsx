/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** Spend by day, agent, person and model, and what is left of each budget. */
import * as v from "valibot";
import { DAY, isoTime } from "../../base/time.ts";
import { reportSpend } from "../../gateway/spend/report.ts";
import { Day, Id, oneOf } from "../../wire/fields.ts";
import type { BudgetLeft, SpendReport } from "../../wire/spend.ts";
import { Bars, dayLabel } from "./bars.tsx";
import { Budget } from "./budget.tsx";
import { Uncounted } from "./chart.tsx";
import { Choice, EndingOn, Filters } from "./filters.tsx";
import { money, number } from "./format.ts";
import { parse, respond } from "./http.ts";
import { Page } from "./layout.tsx";
import { Badge, Card, Code, Empty, Notice, Text } from "./parts.tsx";
import type { SignedIn } from "./signed-in.ts";

const PERIODS = { "7": "7 days", "30": "30 days", "90": "90 days" };

const Query = v.object({
  days: v.optional(oneOf(Object.keys(PERIODS)), "30"),
  until: v.optional(Day),
  agent: v.optional(Id),
});

const SERIES = [
  { name: "At known prices", fill: "permitted" },
  { name: "At estimated prices", fill: "let_through" },
  { name: "Reserved", fill: "reserved" },
];

function Days({ report, days }: { report: SpendReport; days: string[] }) {
  const sums = new Map(report.by_day.map((sum) => [sum.name, sum]));
  const bars = days.map((start) => {
    const { spent = 0, estimated = 0, reserved = 0 } = sums.get(start) ?? {};
    return { start, label: dayLabel(start), values: [spent - estimated, estimated, reserved] };
  });
  const labelEvery = Math.ceil(days.length / 8);
  return (
    <Card>
      <Uncounted entries={report.uncounted} />
      <Bars
        subject="Spend"
        range={[Date.parse(`${days[0]}`), Date.parse(`${days.at(-1)}`) + DAY]}
        series={SERIES}
        bars={bars}
        labelEvery={labelEvery}
        unit={0.01}
        format={money}
      />
    </Card>
  );
}

function Sums(props: { by: string; sums: SpendReport["by_day"]; nameless?: string }) {
  return (
    <Card title={`By ${props.by.toLowerCase()}`}>
      <table class="sums">
        <tr>
          {[props.by, "Actions", "Spent"].map((name) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
        {props.sums.map(({ name, actions, spent, estimated }) => (
          <tr>
            <td>
              {name === null ? <span class="muted">{props.nameless}</span> : <Text>{name}</Text>}{" "}
              {props.by === "Model" && estimated > 0 && <Badge tone="warn">Estimated</Badge>}
            </td>
            <td>{number(actions)}</td>
            <td>{money(spent)}</td>
          </tr>
        ))}
      </table>
    </Card>
  );
}

function Left({ home, budget }: { home: string; budget: BudgetLeft }) {
  return (
    <a class="row grant" href={`${home}/delegations/${budget.delegation_id}`}>
      <span class="what">
        <strong>
          <Text>{budget.agent_id}</Text>
        </strong>{" "}
        <span class="muted">{budget.human && ["for ", <Text>{budget.human}</Text>]}</span>
        <small>
          <Code>{budget.scope.replaceAll(",", ", ")}</Code>
        </small>
      </span>
      <Budget of={budget} left={budget.left} format={money} />
      <span>{money(budget.left)} left</span>
    </a>
  );
}

export async function showSpend(signedIn: SignedIn): Promise<Response> {
  const { context, call, home } = signedIn;
  const { days: length, until, agent } = parse(Query, context.req.query());
  const last = until ? Date.parse(until) : call.store.clock();
  const days = Array.from({ length: Number(length) }, (_, back) =>
    isoTime(last - back * DAY).slice(0, 10),
  ).reverse();
  const report = await reportSpend(call, { from: days[0], to: days.at(-1), agent_id: agent });
  const lead =
    "What agents were charged, in the unit of their budgets. For models, that is dollars.";
  return respond(
    context,
    <Page signedIn={signedIn} section="Spend" title="Spend" lead={lead}>
      <Filters agent={agent}>
        <Choice label="Period" name="days" value={length} of={PERIODS} />
        <EndingOn until={until} />
      </Filters>
      <Days report={report} days={days} />
      {report.total.estimated > 0 && (
        <Notice tone="warn">
          A model whose price is unknown is charged a high one. Set the real price with{" "}
          <code>gatehouse service price</code>.
        </Notice>
      )}
      <Card flush title="What is left now">
        {report.budgets.map((budget) => (
          <Left home={home} budget={budget} />
        ))}
        {report.budgets.length === 0 && (
          <Empty title="No budget is in force">
            Set one with <code>gatehouse delegate --limit</code>.
          </Empty>
        )}
      </Card>
      {report.total.actions > 0 && (
        <div class="beside">
          <Sums by="Agent" sums={report.by_agent} />
          <Sums by="Person" sums={report.by_person} nameless="Nobody" />
          <Sums by="Model" sums={report.by_model} nameless="Not a model" />
        </div>
      )}
    </Page>,
  );
}
