/** Counts for Prometheus. No label holds a caller's text, so the series are few and fixed. */
import type { Answer } from "../wire/decisions.ts";

const BUCKETS = [
  0.001,
  0.0025,
  0.005,
  0.01,
  0.025,
  0.05,
  0.1,
  0.25,
  1,
  5,
  Number.POSITIVE_INFINITY,
];

type Series = Iterable<[suffix: string, value: number]>;

function family(name: string, type: string, help: string, series: Series): string {
  const lines = [...series].map(([suffix, value]) => `gatehouse_${name}${suffix} ${value}\n`);
  return `# HELP gatehouse_${name} ${help}\n# TYPE gatehouse_${name} ${type}\n${lines.join("")}`;
}

function increment(counts: Map<string, number>, labels: string): void {
  counts.set(labels, (counts.get(labels) ?? 0) + 1);
}

export class Metrics {
  readonly #requests = new Map<string, number>();
  readonly #decisions = new Map<string, number>();
  readonly #durations = new Map<string, { sum: number; within: number[] }>();

  countRequest(route: string, status: number, milliseconds: number): void {
    increment(this.#requests, `{route="${route}",status="${status}"}`);
    const seconds = milliseconds / 1000;
    const histogram = this.#durations.get(route) ?? { sum: 0, within: BUCKETS.map(() => 0) };
    histogram.sum += seconds;
    histogram.within = histogram.within.map(
      (count, at) => count + +(seconds <= (BUCKETS[at] ?? 0)),
    );
    this.#durations.set(route, histogram);
  }

  countDecision({ effective_verdict, code }: Answer): void {
    increment(this.#decisions, `{effective_verdict="${effective_verdict}",code="${code}"}`);
  }

  *#histograms(): Series {
    for (const [route, { sum, within }] of this.#durations) {
      for (const [at, bound] of BUCKETS.entries()) {
        const le = Number.isFinite(bound) ? bound : "+Inf";
        yield [`_bucket{route="${route}",le="${le}"}`, within[at] ?? 0];
      }
      yield [`_sum{route="${route}"}`, sum];
      yield [`_count{route="${route}"}`, within.at(-1) ?? 0];
    }
  }

  render({ commits, entries }: { commits: number; entries: number }): string {
    return [
      family("requests_total", "counter", "Requests answered.", this.#requests),
      family("request_seconds", "histogram", "Time to answer.", this.#histograms()),
      family("decisions_total", "counter", "Answers of evaluate.", this.#decisions),
      family("commits_total", "counter", "Commits to a ledger.", [["", commits]]),
      family("entries_total", "counter", "Entries in those commits.", [["", entries]]),
    ].join("");
  }
}
