/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** Decisions over time, and the period that they cover. */
import { plural } from "../../base/text.ts";
import { HOUR, rowTime } from "../../base/time.ts";
import type { Counts } from "../../gateway/ledger/activity.ts";
import type { Category, Hours } from "../../gateway/ledger/tallies.ts";
import { oneOf } from "../../wire/fields.ts";
import { type Bar, Bars, dayLabel, sum } from "./bars.tsx";
import { Card, Notice } from "./parts.tsx";

export const PERIODS = {
  day: { label: "24 hours", bars: 24, hoursABar: 1, labelEvery: 3 },
  week: { label: "7 days", bars: 28, hoursABar: 6, labelEvery: 4 },
  month: { label: "30 days", bars: 30, hoursABar: 24, labelEvery: 4 },
  year: { label: "52 weeks", bars: 52, hoursABar: 168, labelEvery: 7 },
};
type Period = keyof typeof PERIODS;

export const PeriodName = oneOf(Object.keys(PERIODS) as Period[]);

/** Whole bars, up to the end of this hour or this day, or of another day, in UTC. */
export function hoursOf(period: Period, now: number, until?: string): Hours {
  const { bars, hoursABar } = PERIODS[period];
  // A chart that is labelled with dates has whole days, so that each label starts its day.
  const step = period === "day" ? 1 : 24;
  const to = until ? Date.parse(until) / HOUR + 24 : (Math.floor(now / HOUR / step) + 1) * step;
  return [to - bars * hoursABar, to];
}

const SERIES: Record<Category, string> = {
  permitted: "Permitted",
  denied: "Denied or held",
  let_through: "Let through",
};

function barsOf({ tallies }: Counts, period: Period, [from]: Hours, categories: Category[]): Bar[] {
  const { bars: length, hoursABar } = PERIODS[period];
  const groups = Map.groupBy(tallies, ({ hour }) => Math.floor((hour - from) / hoursABar));
  return Array.from({ length }, (_, at) => {
    const start = rowTime((from + at * hoursABar) * HOUR).slice(0, 16);
    const label = period === "day" ? start.slice(11) : dayLabel(start.slice(0, 10));
    const own = groups.get(at) ?? [];
    return { start, label, values: categories.map((one) => sum(own.map((tally) => tally[one]))) };
  });
}

export function Uncounted({ entries }: { entries: number }) {
  return entries === 0 ? null : (
    <Notice tone="warn">
      Still counting: the chart lacks the newest {plural(entries, "entry", "entries")}.
    </Notice>
  );
}

export function Chart(props: { counts: Counts; period: Period; hours: Hours; only?: Category }) {
  const { counts, period, hours, only } = props;
  const categories = only ? [only] : (Object.keys(SERIES) as Category[]);
  return (
    <Card>
      <Uncounted entries={counts.size - counts.counted} />
      <Bars
        subject="Decisions"
        range={[hours[0] * HOUR, hours[1] * HOUR]}
        series={categories.map((fill) => ({ fill, name: SERIES[fill] }))}
        bars={barsOf(counts, period, hours, categories)}
        labelEvery={PERIODS[period].labelEvery}
      />
    </Card>
  );
}
