/** A permitted call, from its one sending to the end of its answer and the report of its outcome. */
import { createHash } from "node:crypto";
import { sleep } from "../../base/sleep.ts";
import { inProcess } from "../../gateway/actions/in-process.ts";
import { untilWithdrawn } from "../../gateway/actions/watch.ts";
import type { Call } from "../../gateway/change.ts";
import { finish } from "../../permit/finish.ts";
import type { Permit } from "../../permit/permit.ts";
import { ApiError } from "../../wire/api-error.ts";
import { LIMITS } from "../../wire/limits.ts";
import { Blanker } from "./blanker.ts";
import type { ServiceRequest, UsageMeter } from "./call.ts";
import { headersToAgent, isEventStream, secretsOf } from "./headers.ts";
import type { ServiceLimits } from "./limits.ts";
import { errorEvent } from "./refusal.ts";
import { decodedBody, sendOnce, wasNeverSent, withLength } from "./send.ts";

/** `unknown` is a request that may or may not have arrived, and `cut` an answer that was not whole. */
type Fate = "answered" | "cut" | "unknown" | "not_sent";

export interface ForwardOptions {
  limits: ServiceLimits;
  log(cause: unknown): void;
  onEnd(): void;
}

const failed = (message: string): ApiError => new ApiError("UPSTREAM_FAILED", message);
const FLUSH_MS = 50;
const LEFT = "CLIENT_LEFT";
const BROKEN_OFF = "Upstream broke off its answer.";

export class ForwardedCall {
  readonly #call: Call;
  readonly #permit: Permit;
  readonly #options: ForwardOptions;
  readonly #meter: UsageMeter | undefined;
  /** Aborts upstream's call. Its reason is `LEFT`, or the `ApiError` that says why. */
  readonly #stop = new AbortController();
  readonly #hash = createHash("sha256");
  #status: number | undefined;
  #heardAt = performance.now();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #reported: Promise<void> | undefined;

  constructor(call: Call, permit: Permit, meter: UsageMeter | undefined, options: ForwardOptions) {
    this.#call = call;
    this.#permit = permit;
    this.#meter = meter;
    this.#options = options;
  }

  /** Gives upstream's answer as soon as its headers have come. The body streams. */
  async run(
    request: ServiceRequest,
    body: Uint8Array | string,
    left: AbortSignal,
  ): Promise<Response> {
    const { service, path } = request;
    this.#watch(left);
    const answer = await sendOnce(this.#call, request, body, this.#stop.signal).catch((error) =>
      this.#failUnanswered(error),
    );
    this.#status = answer.status;
    if (answer.ok) this.#meter?.start(answer.headers);

    try {
      const secrets = secretsOf(service);
      const headers = headersToAgent(answer.headers, secrets, {
        upstream: service.upstream,
        gateway: `${this.#call.url}/services/${service.name}`,
        called: service.upstream + path.encoded,
      });
      headers.set("gatehouse-evaluation", this.#permit.evaluation_id);
      const isEmpty = request.method === "HEAD" || [204, 205, 304].includes(answer.status);
      const decoded = isEmpty ? null : decodedBody(answer);
      if (!decoded) await this.#end("answered");
      const eventsOf = isEventStream(headers) ? service.kind : undefined;
      const stream = decoded && this.#relay(decoded, new Blanker(secrets), eventsOf);
      return new Response(stream && withLength(stream, answer), { status: answer.status, headers });
    } catch (error) {
      await this.#end("cut");
      throw this.#withEvaluation(
        error instanceof ApiError ? error : failed("Upstream's answer is not valid HTTP."),
      );
    }
  }

  #watch(left: AbortSignal): void {
    const { silenceSeconds, callSeconds } = this.#options.limits;
    const stop = this.#stop;
    if (left.aborted) stop.abort(LEFT);
    left.addEventListener("abort", () => stop.abort(LEFT), { signal: stop.signal });
    void untilWithdrawn(this.#call, this.#permit, stop.signal).then((cause) => stop.abort(cause));

    const deadline = performance.now() + 1000 * callSeconds;
    const checkTime = (): void => {
      const due = Math.min(deadline, this.#heardAt + 1000 * silenceSeconds);
      if (performance.now() < due) this.#timer = setTimeout(checkTime, due - performance.now());
      else stop.abort(failed("Upstream did not answer in time. It may have acted on the request."));
    };
    checkTime();
  }

  #withEvaluation({ code, message }: ApiError): ApiError {
    return new ApiError(code, message, { evaluation_id: this.#permit.evaluation_id });
  }

  /** The runtime's own error is never shown or logged, since it may quote a header. */
  async #failUnanswered(error: unknown): Promise<never> {
    const cause = this.#stop.signal.reason;
    const isUnsent = wasNeverSent(error);
    await this.#end(isUnsent ? "not_sent" : "unknown");
    const message = isUnsent
      ? "Upstream could not be reached, and nothing was sent. Retry, or tell the gateway's admin."
      : "Upstream did not answer, and may have acted on the request. Check before you send it again.";
    throw this.#withEvaluation(cause instanceof ApiError ? cause : failed(message));
  }

  /**
   * The stream ends only once the outcome is recorded, so the agent's next call finds it settled.
   * `eventsOf` is the service's kind, if the answer is a stream of events.
   */
  #relay(body: ReadableStream<Uint8Array>, blanker: Blanker, eventsOf?: string): ReadableStream {
    const reader = body.getReader();
    const meter = this.#isRefused() ? undefined : this.#meter;
    const { signal } = this.#stop;
    // An agent that has stopped reading never pulls again, so the end cannot wait for a pull.
    signal.addEventListener("abort", () => {
      void this.#end("cut");
      reader.cancel().catch(() => {});
    });
    const next = async (): Promise<Uint8Array | undefined> => {
      for (;;) {
        const { value } = await reader.read();
        signal.throwIfAborted();
        if (!value) return undefined;
        this.#heardAt = performance.now();
        this.#hash.update(value);
        const safe = blanker.push(meter?.push(value) ?? value);
        if (safe.length > 0) return safe;
      }
    };
    let owesErrorEvent = eventsOf !== undefined;
    return new ReadableStream(
      {
        pull: async (stream) => {
          try {
            const chunk = await next();
            if (chunk) return stream.enqueue(chunk);
            await this.#end("answered");
            const rest = blanker.end();
            if (rest.length > 0) stream.enqueue(rest);
            stream.close();
          } catch {
            await this.#end("cut");
            if (owesErrorEvent) {
              owesErrorEvent = false;
              const cause = signal.reason instanceof ApiError ? signal.reason : failed(BROKEN_OFF);
              return stream.enqueue(new TextEncoder().encode(errorEvent(String(eventsOf), cause)));
            }
            // Bun drops what it has not yet written when a stream fails.
            if (eventsOf) await sleep(FLUSH_MS);
            // This breaks the connection, so that the agent cannot take a part for the whole.
            // It has no reason, since Bun would print one, and the outcome has the cause.
            stream.error(undefined);
          }
        },
        cancel: () => this.#stop.abort(LEFT),
      },
      { highWaterMark: 0 },
    );
  }

  /** A model's provider bills only for a success. Another API may have acted unless it blames the request. */
  #isRefused(): boolean {
    const status = this.#status ?? 0;
    return this.#meter ? status >= 300 : status >= 400 && status < 500;
  }

  #end(fate: Fate): Promise<void> {
    this.#reported ??= Promise.resolve()
      .then(() => this.#report(fate))
      .catch(this.#options.log);
    return this.#reported;
  }

  async #report(ending: Fate): Promise<void> {
    const cause: ApiError | typeof LEFT | undefined = this.#stop.signal.reason;
    clearTimeout(this.#timer);
    this.#stop.abort(LEFT);
    this.#options.onEnd();

    const isFree = ending === "not_sent" || this.#isRefused();
    const metered = isFree ? undefined : this.#meter?.settle();
    // A metered answer counts as whole if its final usage arrived, however the stream ended: some
    // clients hang up on the last event, and some streams close cleanly without one.
    const isBilled = metered && ending !== "unknown";
    const fate = isBilled ? (this.#meter?.isFinal ? "answered" : "cut") : ending;
    const ended_by =
      fate === "answered" ? undefined : cause instanceof ApiError ? cause.code : cause;
    const wasStopped = ended_by !== undefined && ended_by !== "UPSTREAM_FAILED";
    const isSuccess = fate === "answered" && !isFree && (this.#status ?? 0) < 400;
    const body_sha256 = ending === "answered" ? this.#hash.digest("hex") : undefined;

    const witnessed = {
      http: { fate, status: this.#status, ended_by, body_sha256 },
      ...metered?.claims,
    };
    await finish(inProcess(this.#call, { witnessed }), this.#permit, {
      status: isSuccess ? "success" : wasStopped ? "cancelled" : "failure",
      actual_cost: isFree ? 0 : metered && Math.min(metered.cost, LIMITS.amount),
    });
  }
}
