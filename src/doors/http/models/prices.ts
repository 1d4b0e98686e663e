/** What tokens cost. The price list is bundled, and never fetched. */
import type { PriceOptions, Provider, Usage } from "@pydantic/genai-prices";
import { LRUCache } from "lru-cache";
import type { OpenService } from "../../../gateway/resources/services.ts";
import type { ModelKind, Price } from "../../../wire/services.ts";
import { type Json, listAt } from "../json.ts";
import type { ModelApi } from "./apis.ts";

type PriceList = typeof import("@pydantic/genai-prices");
/** It takes a tenth of a second to load, which a gateway that meters nothing never pays. */
let priceList: PriceList | undefined;

const PROVIDERS: Record<ModelKind, string> = {
  anthropic: "anthropic",
  openai: "openai",
  gemini: "google",
};

/** For a model that nothing prices. It is above the list price of every coding agent's default model. */
const HIGH_PRICE: Price = { input: 15, output: 75, cache_read: 1.5, cache_write: 18.75 };
/** Dollars for a thousand searches, where a price names only tokens. */
const SEARCH_PRICE = 10;

/** Dollars for one token, at the most. */
export interface Rates {
  input: number;
  output: number;
}

export interface Pricing {
  /** Whether `HIGH_PRICE` stands in for a price that nobody gave. */
  isEstimated: boolean;
  /** `tier` is OpenAI's service tier, which can double a price. */
  costOf(usage: Usage, tier: unknown): number;
  /** For a prompt of so many tokens, since long ones can be dearer. `caching` is how it may be cached. */
  ratesFor(inputTokens: number, caching: Caching, tier: unknown): Rates;
  /** Reads the usage in an answer. It throws if a count that must be there is not. */
  usageIn(answer: Json, api: ModelApi): Usage;
}

export type Caching = "none" | "default" | "hour";

function asProvider({ input, output, cache_read = input, cache_write = input }: Price): Provider {
  const prices = {
    input_mtok: input,
    output_mtok: output,
    cache_read_mtok: cache_read,
    cache_write_mtok: cache_write,
    web_searches_kcount: SEARCH_PRICE,
  };
  const models = [{ id: "any", match: { contains: "" }, prices }];
  return { id: "own", name: "own", api_pattern: "", models };
}

/** The service's own price comes first, then the list's, then the service's `*`. */
function findPrices(list: PriceList, service: OpenService, model: string): PriceOptions | null {
  const own = (name: string): PriceOptions | null =>
    Object.hasOwn(service.prices, name)
      ? { provider: asProvider(service.prices[name] as Price) }
      : null;
  const listed = [
    { providerApiUrl: service.upstream },
    { providerId: PROVIDERS[service.kind as ModelKind] },
  ];
  return own(model) ?? listed.find((where) => list.calcPrice({}, model, where)) ?? own("*");
}

/** Every threshold in the list at which a long prompt becomes dearer is a multiple of this. */
const PROMPT_STEP = 8000;

function createPricing(list: PriceList, service: OpenService, model: string): Pricing {
  const found = findPrices(list, service, model);
  const options = found ?? { provider: asProvider(HIGH_PRICE) };
  const provider = list.findProvider({ providerId: PROVIDERS[service.kind as ModelKind] });
  const rates = new LRUCache<string, Rates>({ max: 64 });

  const costOf: Pricing["costOf"] = (usage, tier) => {
    const priceContext = { service_tier: typeof tier === "string" ? tier : "default" };
    const priced = list.calcPrice(usage, model, { ...options, priceContext });
    if (!priced || !(priced.total_price >= 0)) throw new Error("The usage has no price");
    return priced.total_price;
  };

  function workOutRates(input_tokens: number, caching: Caching, tier: unknown): Rates {
    const plain = costOf({ input_tokens }, tier);
    const written: Usage = { input_tokens, cache_write_tokens: input_tokens };
    if (caching === "hour") written.cache_write_1h_tokens = input_tokens;
    const input = Math.max(plain, caching === "none" ? 0 : costOf(written, tier));
    const output = costOf({ input_tokens, output_tokens: PROMPT_STEP }, tier) - plain;
    return { input: input / input_tokens, output: output / PROMPT_STEP };
  }

  return {
    isEstimated: found === null,
    costOf,
    ratesFor(inputTokens, caching, tier) {
      const tokens = PROMPT_STEP * Math.ceil(Math.max(1, inputTokens) / PROMPT_STEP);
      const key = `${tokens} ${caching} ${String(tier).slice(0, 32)}`;
      const known = rates.get(key) ?? workOutRates(tokens, caching, tier);
      rates.set(key, known);
      return known;
    },
    usageIn(answer, { flavor }) {
      const read = (one: unknown): Usage =>
        list.extractUsage(provider as Provider, one, flavor).usage;
      const usage = read(answer);
      // Anthropic bills for compacting a context, and leaves that out of the total.
      for (const step of listAt(answer, "usage", "iterations") as Json[]) {
        if (step.type !== "compaction") continue;
        for (const [name, count = 0] of Object.entries(read({ usage: step }))) {
          usage[name] = (usage[name] ?? 0) + count;
        }
      }
      return usage;
    },
  };
}

/** Some list prices change with the date or the hour, so none is kept for long. */
const pricings = new LRUCache<string, Pricing>({ max: 1000, ttl: 60_000 });

export async function pricingOf(service: OpenService, model: string): Promise<Pricing> {
  priceList ??= await import("@pydantic/genai-prices");
  const { kind, upstream, prices } = service;
  const key = JSON.stringify([kind, upstream, model, prices[model], prices["*"]]);
  const known = pricings.get(key);
  if (known) return known;
  const created = createPricing(priceList, service, model);
  pricings.set(key, created);
  return created;
}
