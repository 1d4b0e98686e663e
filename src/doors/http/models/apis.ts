/** The four wire formats of models: where each keeps its cap on output, its tools and its usage. */
import { isObject } from "../../../wire/json.ts";
import type { ModelKind } from "../../../wire/services.ts";
import { at, type Json, listAt } from "../json.ts";

/** The fields of a request that bear on its cost, as they were sent. */
export interface Asked {
  /** Every field that caps the output. */
  caps: unknown[];
  /** How many answers it asks for, each up to the cap. */
  answers?: unknown;
  /** The lowest cap with which the request is still valid, if that is unusually high. */
  leastCap?: number;
  tools: unknown[];
}

export interface ModelApi {
  /** A path of this API. Gemini's holds the model. */
  route: RegExp;
  /** The name that the price list has for this shape of usage. */
  flavor: string;
  /** The key that holds the usage, in an event or in a whole answer. */
  usageKey: string;
  read(body: Json): Asked;
  /** Changes the body to ask for at most so many tokens. */
  setCap(body: Json, cap: number): void;
  /** Changes the body to ask for usage, and says whether it had to. */
  askForUsage?(body: Json): boolean;
  /** The part of a streamed event that is shaped like a whole answer. */
  answerIn(event: Json): unknown;
  /** Whether the usage in this event is final. */
  isLast(event: Json): boolean;
}

/** The least that Anthropic lets a request think. The cap must be above what it names. */
const LEAST_THINKING = 1024;

const MESSAGES: ModelApi = {
  route: /^(\/v1)?\/messages$/,
  flavor: "default",
  usageKey: "usage",
  read: (body) => ({
    caps: [body.max_tokens],
    leastCap: at(body, "thinking", "budget_tokens") ? LEAST_THINKING + 1 : undefined,
    tools: listAt(body, "tools"),
  }),
  setCap(body, cap) {
    body.max_tokens = cap;
    const { thinking } = body;
    if (isObject(thinking) && Number(thinking.budget_tokens) >= cap) {
      thinking.budget_tokens = Math.max(LEAST_THINKING, Math.floor(cap / 2));
    }
  },
  answerIn: (event) => event.message ?? event,
  isLast: (event) => event.type === "message_delta" && at(event, "delta", "stop_reason") !== null,
};

const RESPONSES: ModelApi = {
  route: /^(\/v1)?\/responses$/,
  flavor: "responses",
  usageKey: "usage",
  read: (body) => ({
    caps: [body.max_output_tokens],
    // Codex sends its tools in an item of the input.
    tools: [body, ...listAt(body, "input")].flatMap((item) => listAt(item, "tools")),
  }),
  setCap(body, cap) {
    body.max_output_tokens = cap;
  },
  answerIn: (event) => event.response,
  isLast: (event) => /^response\.(completed|incomplete|failed)$/.test(String(event.type)),
};

const CHAT_COMPLETIONS: ModelApi = {
  route: /^(\/v1)?\/chat\/completions$/,
  flavor: "chat",
  usageKey: "usage",
  read: (body) => ({
    caps: [body.max_completion_tokens, body.max_tokens],
    answers: body.n,
    tools: [...listAt(body, "tools"), ...listAt(body, "functions")],
  }),
  setCap(body, cap) {
    // OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
    const sent = ["max_completion_tokens", "max_tokens"].filter((name) => body[name]);
    const isOpenAi = /^(ft:)?(gpt-|chatgpt-|o\d)/.test(String(body.model));
    const fallback = isOpenAi ? "max_completion_tokens" : "max_tokens";
    for (const name of sent.length > 0 ? sent : [fallback]) body[name] = cap;
  },
  askForUsage(body) {
    if (!body.stream || at(body, "stream_options", "include_usage") === true) return false;
    body.stream_options = { ...(body.stream_options as Json), include_usage: true };
    return true;
  },
  answerIn: (event) => event,
  // Some servers repeat a running total in every chunk.
  isLast: (event) => listAt(event, "choices").every((choice) => at(choice, "finish_reason")),
};

/** Google's JSON takes each name in two spellings. */
function eitherSpelling(value: unknown, name: string): unknown[] {
  const snake = name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return [at(value, name), at(value, snake)].filter((one) => one !== undefined);
}

const GENERATE_CONTENT: ModelApi = {
  route: /^(\/v1(?:alpha|beta)?)?\/models\/(?<model>[^/:]+):(?:generate|streamGenerate)Content$/,
  flavor: "default",
  usageKey: "usageMetadata",
  read(body) {
    const configs = eitherSpelling(body, "generationConfig");
    const fields = (name: string): unknown[] => configs.flatMap((one) => eitherSpelling(one, name));
    const counts = fields("candidateCount");
    const tools = [body.tools ?? []].flat().flatMap((tool) => {
      const declared = eitherSpelling(tool, "functionDeclarations").flat();
      const builtIn = Object.keys(tool ?? {}).filter((name) => !/^function_?d/i.test(name));
      return [...declared, ...builtIn.map((name) => ({ name }))];
    });
    return { caps: fields("maxOutputTokens"), answers: counts[1] ? counts : counts[0], tools };
  },
  setCap(body, cap) {
    const configs = eitherSpelling(body, "generationConfig");
    const { max_output_tokens, ...config } = Object.assign({}, ...configs);
    body.generation_config = undefined;
    body.generationConfig = { ...config, maxOutputTokens: cap };
  },
  answerIn: (event) => event,
  isLast: (event) =>
    listAt(event, "candidates").some((candidate) => at(candidate, "finishReason")) ||
    at(event, "promptFeedback", "blockReason") !== undefined,
};

export const MODEL_APIS: Record<ModelKind, ModelApi[]> = {
  anthropic: [MESSAGES],
  openai: [RESPONSES, CHAT_COMPLETIONS],
  gemini: [GENERATE_CONTENT],
};

/** Listing models and counting tokens, as a method and a path. Providers charge for neither. */
export const FREE_ROUTES: Record<ModelKind, RegExp> = {
  anthropic: /^GET (\/v1)?\/models(\/(?<model>[^/]+))?$|^POST (\/v1)?\/messages\/count_tokens$/,
  openai: /^GET (\/v1)?\/models(\/(?<model>[^/]+))?$|^POST (\/v1)?\/responses\/input_tokens$/,
  gemini:
    /^(GET|POST(?=.*:countTokens$)) (\/v1(alpha|beta)?)?\/models(\/(?<model>[^/:]+)(:countTokens)?)?$/,
};
