/** Reads a model's usage from its answer as that passes, and works out the cost. */
import type { Usage } from "@pydantic/genai-prices";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { isObject, parseJson } from "../../../wire/json.ts";
import type { UsageMeter } from "../call.ts";
import { isEventStream } from "../headers.ts";
import { at, type Json, listAt } from "../json.ts";
import type { ModelApi } from "./apis.ts";
import type { Pricing } from "./prices.ts";

/** What was settled about a call before it was sent. */
export interface Metering {
  api: ModelApi;
  pricing: Pricing;
  model: string;
  tier: unknown;
  likelyInput: number;
  /** The most tokens that the answer can have. */
  mostOutput: number;
  reserved: number;
  isStreamed: boolean;
  /** The cap that was sent, if the gateway lowered it. */
  loweredCap: number | undefined;
  /** Whether the gateway asked for the event with the usage, which the agent then does not expect. */
  hidesUsage: boolean;
}

/** An event or a whole answer that is longer is passed on unread. */
const LONGEST_TEXT = 32 * 1024 * 1024;
const HOLDS_USAGE = /"usage(Metadata)?"\s*:\s*\{/;
/** Rates for guessing the output of a stream that was cut: by its bytes, and by time spent thinking. */
const OUTPUT = { bytesOfAToken: 4, tokensOfASecond: 200 };

const ENCODER = new TextEncoder();

export class ModelMeter implements UsageMeter {
  isFinal = false;
  readonly #metering: Metering;
  readonly #started = performance.now();
  readonly #decoder = new TextDecoder();
  /** Absent if the answer is one JSON text. */
  #events: EventSourceParser | undefined;
  #usage: Json | undefined;
  #tier: unknown;
  #bytes = 0;
  /** Characters since the last whole event. */
  #unparsed = 0;
  /** The whole answer so far; or the events to pass on, if one of them is to be hidden. */
  #text = "";

  constructor(metering: Metering) {
    this.#metering = metering;
    this.#tier = metering.tier;
  }

  start(headers: Headers): void {
    if (!isEventStream(headers)) return;
    this.#events = createParser({
      onEvent: ({ event, data }) => {
        this.#unparsed = 0;
        const parsed = HOLDS_USAGE.test(data) ? parseJson(data) : undefined;
        if (isObject(parsed)) this.#readEvent(parsed);
        if (isObject(parsed) && listAt(parsed, "choices").length === 0) return;
        this.#relay(`${event ? `event: ${event}\n` : ""}${data.replace(/^/gm, "data: ")}`);
      },
      onComment: (comment) => this.#relay(`: ${comment}`),
    });
  }

  #relay(lines: string): void {
    if (this.#metering.hidesUsage) this.#text += `${lines}\n\n`;
  }

  /** Counts are running totals. Anthropic's last event repeats only some, and has null for the rest. */
  #readUsage(answer: unknown): boolean {
    const usage = at(answer, this.#metering.api.usageKey);
    if (!isObject(usage)) return false;
    const given = Object.entries(usage).filter(([, count]) => count !== null);
    this.#usage = { ...this.#usage, ...Object.fromEntries(given) };
    this.#tier = at(answer, "service_tier") ?? this.#tier;
    return true;
  }

  #readEvent(event: Json): void {
    const { api } = this.#metering;
    if (this.#readUsage(api.answerIn(event)) && api.isLast(event)) this.isFinal = true;
  }

  push(chunk: Uint8Array): Uint8Array {
    this.#bytes += chunk.length;
    const text = this.#decoder.decode(chunk, { stream: true });
    this.#unparsed += text.length;
    if (this.#unparsed > LONGEST_TEXT) return chunk;
    if (!this.#events) {
      this.#text += text;
      return chunk;
    }
    this.#events.feed(text);
    if (!this.#metering.hidesUsage) return chunk;
    const relayed = ENCODER.encode(this.#text);
    this.#text = "";
    return relayed;
  }

  /** Without `alt=sse`, Gemini streams one list of answers. */
  #readWhole(): void {
    for (const answer of [parseJson(this.#text)].flat()) {
      if (this.#readUsage(answer)) this.isFinal = true;
    }
  }

  /** What the provider has reported so far, if it adds up. */
  #reported(): Usage | undefined {
    const { api, pricing } = this.#metering;
    try {
      const usage = this.#usage && pricing.usageIn({ [api.usageKey]: this.#usage }, api);
      const isCount = (count: unknown): boolean =>
        Number.isSafeInteger(count) && Number(count) >= 0;
      if (!usage?.input_tokens || !Object.values(usage).every(isCount)) return undefined;
      pricing.costOf(usage, this.#tier);
      return usage;
    } catch {
      return undefined;
    }
  }

  /** An answer whose final usage never came is not free. Its cost is guessed on the high side. */
  #guess(reported: Usage | undefined): { usage: Usage; cost: number } {
    const { pricing, likelyInput, mostOutput, reserved, isStreamed } = this.#metering;
    const seconds = (performance.now() - this.#started) / 1000;
    const streamed = this.#bytes / OUTPUT.bytesOfAToken + seconds * OUTPUT.tokensOfASecond;
    // An answer that does not stream may have been written in full.
    const guessed = isStreamed ? Math.min(Math.ceil(streamed), mostOutput) : mostOutput;
    const output_tokens = Math.max(reported?.output_tokens ?? 0, guessed);
    const usage = { input_tokens: likelyInput, ...reported, output_tokens };
    const known = reported ? pricing.costOf(reported, this.#tier) : 0;
    return { usage, cost: Math.max(known, Math.min(pricing.costOf(usage, this.#tier), reserved)) };
  }

  settle(): { cost: number; claims: object } {
    const { model, pricing, loweredCap } = this.#metering;
    if (!this.#events) this.#readWhole();
    const reported = this.#reported();
    const isExact = this.isFinal && reported !== undefined;
    const { usage, cost } = isExact
      ? { usage: reported, cost: pricing.costOf(reported, this.#tier) }
      : this.#guess(reported);
    const claims = {
      model,
      usage,
      usage_estimated: !isExact || undefined,
      price_estimated: pricing.isEstimated || undefined,
      lowered_cap: loweredCap,
    };
    return { cost, claims };
  }
}
