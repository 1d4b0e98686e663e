/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** Figures over time: their totals, stacked bars in inline SVG, and the same as a table. */
import { isoTime } from "../../base/time.ts";
import { number } from "./format.ts";

export interface Bar {
  /** In UTC. */
  start: string;
  label: string;
  /** One for each series. */
  values: number[];
}

interface Props {
  subject: string;
  range: [from: number, until: number];
  /** `fill` is a class of the style sheet. */
  series: { name: string; fill: string }[];
  bars: Bar[];
  labelEvery: number;
  /** The least that a line of the scale may stand for. */
  unit?: number;
  format?: (value: number) => string;
}

export function dayLabel(day: string): string {
  const [, date, month] = new Date(day).toUTCString().split(" ");
  return `${Number(date)} ${month}`;
}

function describeRange([from, until]: Props["range"]): string {
  const moment = (time: number): string => {
    const iso = isoTime(time);
    return `${dayLabel(iso)} ${iso.slice(0, 4)} ${iso.slice(11, 16)}`;
  };
  return `${moment(from)} to ${moment(until - 1)} UTC`;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** The top of the scale: a round number of at least `most`, whose half is round too. */
function scaleFor(most: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const steps = [12, 16, 20, 30, 40, 50, 60, 80].map((tenths) => (tenths * power) / 10);
  return steps.find((step) => step >= most && step % 2 === 0) ?? 10 * power;
}

/** In hundredths of the drawing, so that it fits any width and its text keeps its size. */
const [TOP, FLOOR] = [10, 86];
const percent = (value: number): string => `${value.toFixed(2)}%`;

function Drawing({ subject, series, bars, labelEvery, unit = 1, format = number }: Props) {
  const scale = unit * scaleFor(Math.max(...bars.map(({ values }) => sum(values))) / unit);
  const heightOf = (value: number): number => ((FLOOR - TOP) * value) / scale;
  const slot = 100 / bars.length;
  const column = ({ start, label, values }: Bar, at: number) => {
    const box = { x: percent(slot * (at + 0.14)), width: percent(slot * 0.72) };
    // One denial among a million permits still shows.
    const heights = values.map((value) => (value ? Math.max(heightOf(value), 0.8) : 0));
    const figures = series.map(({ name }, layer) => `${name}: ${format(values[layer] ?? 0)}`);
    return (
      <g>
        <title>{[`${start} UTC`, ...figures].join("\n")}</title>
        <rect class="slot" {...box} y={percent(TOP)} height={percent(FLOOR - TOP)} />
        {series.map(({ fill }, layer) => {
          const y = percent(FLOOR - sum(heights.slice(0, layer + 1)));
          return <rect class={fill} {...box} y={y} height={percent(heights[layer] ?? 0)} />;
        })}
        {at % labelEvery === 0 && (
          <text x={box.x} y="97%" class={at % (2 * labelEvery) ? "minor" : undefined}>
            {label}
          </text>
        )}
      </g>
    );
  };
  const levelOf = (value: number): string => percent(FLOOR - heightOf(value));
  const description = `${subject} over time. The table below has the figures.`;
  return (
    <svg class="chart" role="img" aria-label={description}>
      {[0, scale / 2, scale].map((value) => (
        <line x1="0" x2="100%" y1={levelOf(value)} y2={levelOf(value)} />
      ))}
      {bars.map(column)}
      {[scale / 2, scale].map((value) => (
        <text class="scale" x="0" y={levelOf(value)} dy="-4">
          {format(value)}
        </text>
      ))}
    </svg>
  );
}

export function Bars(props: Props) {
  const { series, bars, format = number } = props;
  return (
    <>
      <div class="totals">
        {series.map(({ name, fill }, layer) => (
          <div>
            <small>
              <svg aria-hidden="true">
                <rect class={fill} width="100%" height="100%" />
              </svg>
              {name}
            </small>
            <b>{format(sum(bars.map(({ values }) => values[layer] ?? 0)))}</b>
          </div>
        ))}
      </div>
      <Drawing {...props} />
      <small>{describeRange(props.range)}</small>
      <details>
        <summary>As a table. All times are UTC.</summary>
        <table>
          <tr>
            {["From", ...series.map(({ name }) => name)].map((name) => (
              <th scope="col">{name}</th>
            ))}
          </tr>
          {bars.map(({ start, values }) => (
            <tr>
              {[start, ...values.map((value) => format(value))].map((cell) => (
                <td>{cell}</td>
              ))}
            </tr>
          ))}
        </table>
      </details>
    </>
  );
}
