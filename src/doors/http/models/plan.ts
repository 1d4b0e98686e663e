/** A call to a model, as an action: `model:NAME` on the model, with a reservation and a meter. */
import * as v from "valibot";
import { ApiError, invalidField } from "../../../wire/api-error.ts";
import { Id } from "../../../wire/fields.ts";
import { LIMITS } from "../../../wire/limits.ts";
import type { ModelKind } from "../../../wire/services.ts";
import { labelledAsJson } from "../body.ts";
import type { Plan, ServiceRequest } from "../call.ts";
import { at, listAt } from "../json.ts";
import { readFields } from "../path.ts";
import { digestOf, planPlainCall } from "../plain.ts";
import { FREE_ROUTES, MODEL_APIS, type ModelApi } from "./apis.ts";
import { ModelMeter } from "./meter.ts";
import { pricingOf } from "./prices.ts";
import { type Prompt, readPrompt } from "./prompt.ts";
import { committedOf, type Demand, type Reservation, reserve, worstCase } from "./reserve.ts";

/** What a request that names no cap may get. No model writes more. */
const LONGEST_ANSWER = 128_000;
/** OpenAI refuses a lower cap. */
const LEAST_CAP = 16;
/** Providers wrap a prompt in tokens of their own, and add instructions to one that has tools. */
const ADDED_TOKENS = { plain: 32, withTools: 600 };
/** Any other parameter could set a field of the request, or keep the usage out of the answer. */
const KNOWN_QUERY =
  /^(alt|\$alt|beta|api-version|client_version|limit|after_id|before_id|page(Size|Token))$/;

/** A cap above a model's own limit is refused, so one that the gateway adds stays within these. */
const OUTPUT_LIMITS: [model: RegExp, tokens: number][] = [
  [/^(ft:)?gpt-(3|4$|4-|4o-2024-05)/, 4096],
  [/^(ft:)?(gpt-4o|gpt-.*-chat|chatgpt)/, 16_384],
  [/^(ft:)?(gpt-|o\d|codex|gemini-(2\.5|[3-9]))/, 32_000],
  [/./, 8192],
];

function readCount(value: unknown, field: string): number | undefined {
  if (value === undefined || value === null) return undefined;
  if (Number.isSafeInteger(value) && Number(value) > 0) return Number(value);
  throw invalidField(field, "must be a whole number above 0, so that the call can be metered");
}

function readModel(value: unknown): string {
  if (v.is(Id, value)) return value;
  throw invalidField("model", `must be a name of at most ${LIMITS.idLength} visible characters`);
}

function namesOf(tool: unknown): string[] {
  const inner = listAt(tool, "tools");
  if (inner.length > 0) return inner.flatMap(namesOf);
  const names = [
    at(tool, "name"),
    at(tool, "function", "name"),
    at(tool, "custom", "name"),
    at(tool, "type"),
  ];
  const name = names.find((one) => typeof one === "string") ?? "";
  return [name.slice(0, LIMITS.idLength).toWellFormed()];
}

function actionOf(
  request: ServiceRequest,
  model: string | null,
  max_output_tokens: number | null,
  tools: string[],
): Plan["action"] {
  const { service, path } = request;
  const query = readFields(request.query);
  if (!query || !Object.keys(query).every((name) => KNOWN_QUERY.test(name))) {
    const message = "The query could change what this call costs. Put its fields in the body.";
    throw new ApiError("INVALID_REQUEST", message);
  }
  const [route, request_digest] = [path.decoded, digestOf(request)];
  return {
    action_type: `model:${service.name}`,
    scope_required: `models:${service.name}`,
    action_target: model,
    action_args: { model, max_output_tokens, tools, route, request_digest },
  };
}

async function planMetered(
  request: ServiceRequest,
  api: ModelApi,
  model: string,
  { body, mostTokens, likelyTokens, caching }: Prompt,
): Promise<Plan> {
  const asked = api.read(body);
  const caps = asked.caps.flatMap((cap) => readCount(cap, "The cap on output tokens") ?? []);
  const askedCap = caps.length > 0 ? Math.max(...caps) : null;
  const answers = readCount(asked.answers, "The number of answers") ?? 1;
  const tools = asked.tools.flatMap(namesOf);
  const added = tools.length > 0 ? ADDED_TOKENS.withTools : ADDED_TOKENS.plain;

  const pricing = await pricingOf(request.service, model);
  const tier = body.service_tier;
  // Anthropic caches a prompt only on request. The other providers may cache any.
  const mayCache = request.service.kind === "anthropic" ? caching : "default";
  const rates = pricing.ratesFor(mostTokens + added, mayCache, tier);
  const demand: Demand = {
    mostInput: mostTokens + added,
    likelyInput: likelyTokens + added,
    cap: askedCap ?? LONGEST_ANSWER,
    highestCap: askedCap ?? OUTPUT_LIMITS.find(([name]) => name.test(model))?.[1] ?? LEAST_CAP,
    leastCap: Math.min(asked.leastCap ?? LEAST_CAP, askedCap ?? LONGEST_ANSWER),
    rates: { input: rates.input, output: rates.output * answers },
  };

  const attempts: Reservation[] = [];
  const isStreamed =
    body.stream === true || request.path.decoded.endsWith(":streamGenerateContent");
  const hidesUsage = api.askForUsage?.(body) ?? false;
  return {
    action: {
      ...actionOf(request, model, askedCap, tools),
      estimated_cost: Math.min(worstCase(demand), LIMITS.amount),
    },
    request,
    observed: {
      reserve(headroom) {
        const { cost, cap, mustWait } = reserve(demand, headroom);
        if (mustWait) return "wait";
        const charge = Math.min(cost, LIMITS.amount);
        if (cost <= headroom.left) attempts.push({ cost: charge, cap });
        return charge;
      },
    },
    start(charged) {
      const { cost: reserved, cap: loweredCap } = committedOf(attempts, charged);
      if (loweredCap) api.setCap(body, loweredCap);
      const mostOutput = answers * (loweredCap ?? demand.cap);
      const bounds = { likelyInput: demand.likelyInput, mostOutput, reserved, loweredCap };
      return {
        body: loweredCap || hidesUsage ? JSON.stringify(body) : request.body,
        meter: new ModelMeter({ api, pricing, model, tier, isStreamed, hidesUsage, ...bounds }),
      };
    },
  };
}

export async function planModelCall(request: ServiceRequest): Promise<Plan> {
  const { method, path } = request;
  const kind = request.service.kind as ModelKind;

  const free = FREE_ROUTES[kind].exec(`${method} ${path.decoded}`);
  if (free) {
    const named = free.groups?.model ?? (method === "POST" && readPrompt(request.body).body.model);
    return { action: actionOf(request, named ? readModel(named) : null, null, []), observed: {} };
  }

  const api = MODEL_APIS[kind].find(({ route }) => method === "POST" && route.test(path.decoded));
  const prompt = api && readPrompt(request.body);
  // A response in the background is billed after its call has ended, where no meter sees it.
  if (prompt && !prompt.body.background) {
    const model = readModel(api.route.exec(path.decoded)?.groups?.model ?? prompt.body.model);
    return planMetered(labelledAsJson(request), api, model, prompt);
  }

  const plan = planPlainCall(request);
  const mayCost = !["GET", "HEAD", "OPTIONS", "DELETE"].includes(method);
  return { ...plan, observed: { ...plan.observed, needsPrice: mayCost } };
}
