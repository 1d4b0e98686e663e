/** A call to a service: read it, get its permit, and forward it. */
import { untilAborted } from "../../base/abort.ts";
import { type Lease, Pool } from "../../base/pool.ts";
import { sleep } from "../../base/sleep.ts";
import { BudgetReserved } from "../../gateway/actions/evaluate.ts";
import { inProcess } from "../../gateway/actions/in-process.ts";
import type { Call } from "../../gateway/change.ts";
import { allowedUrl } from "../../gateway/resources/outbound.ts";
import { type OpenService, openService } from "../../gateway/resources/services.ts";
import { begin, type Permit } from "../../permit/permit.ts";
import { Refusal } from "../../permit/refusal.ts";
import { ApiError } from "../../wire/api-error.ts";
import { readBody } from "../../wire/body.ts";
import { isForgeKind } from "../../wire/forges.ts";
import { isModelKind } from "../../wire/services.ts";
import type { Capacity } from "../git/capacity.ts";
import { decompress } from "./body.ts";
import type { Plan, ServiceRequest } from "./call.ts";
import { planForgeCall } from "./forges/plan.ts";
import { ForwardedCall } from "./forward.ts";
import { headersToUpstream } from "./headers.ts";
import type { ServiceLimits } from "./limits.ts";
import { planModelCall } from "./models/plan.ts";
import { cleanQuery, readPath } from "./path.ts";
import { planPlainCall } from "./plain.ts";

/** A request as it arrived from an agent whose key is good. */
export interface Arrival {
  call: Call;
  agentId: string;
  agentKey: string;
  service: OpenService;
  sent: Request;
  /** What follows the service's name, and the query, as the agent spelt them. */
  path: string;
  search: string;
}

/** TRACE would echo the credential, and CONNECT would open a tunnel. */
const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const BUDGET_POLL_MS = { first: 25, longest: 500 };

function take(lease: Lease, amount: number): undefined {
  if (lease.reserve(amount)) return;
  const message = "This agent, or the gateway, has too many calls under way. Retry in a moment.";
  throw new ApiError("BUSY", message);
}

function withCredential(request: ServiceRequest, credential: string | null): ServiceRequest {
  if (credential === request.service.credential) return request;
  const service = { ...request.service, credential };
  return { ...request, service, headers: headersToUpstream(request.headers, service) };
}

export class ServiceDoor {
  readonly #limits: ServiceLimits;
  readonly #log: (cause: unknown) => void;
  readonly #calls: Pool;
  readonly #bytes: Pool;
  readonly #capacity: Capacity;

  constructor(limits: ServiceLimits, capacity: Capacity, log: (cause: unknown) => void) {
    this.#capacity = capacity;
    this.#limits = limits;
    this.#log = log;
    this.#calls = new Pool(limits.callsInFlight);
    this.#bytes = new Pool(limits.bytesInFlight);
  }

  /** @throws a `Refusal` or an `ApiError`, for `refuse` to answer. */
  async serve(arrival: Arrival): Promise<Response> {
    const { call, agentId, service, sent } = arrival;
    const holder = `${call.caller.tenant_id} ${agentId}`;
    const [slot, bytes] = [this.#calls.lease(holder), this.#bytes.lease(holder)];
    try {
      take(slot, 1);
      allowedUrl(call, service.upstream, "Upstream");
      const read = await this.#read(arrival, bytes);
      const plan = await this.#plan(arrival, read);
      const [permit, { credential }] = await this.#permit(arrival, plan);
      const request = withCredential(plan.request ?? read, credential);
      const metered = plan.start?.(permit.cost);
      const forwarded = new ForwardedCall(call, permit, metered?.meter, {
        limits: this.#limits,
        log: this.#log,
        onEnd: slot.release,
      });
      return await forwarded.run(request, metered?.body ?? request.body, sent.signal);
    } catch (error) {
      slot.release();
      throw sent.signal.aborted ? new ApiError("INVALID_REQUEST", "The client has left.") : error;
    } finally {
      bytes.release();
    }
  }

  async #read(arrival: Arrival, lease: Lease): Promise<ServiceRequest> {
    const { service, agentKey, sent } = arrival;
    const { bodyBytes, uploadSeconds } = this.#limits;
    const { method } = sent;
    if (!METHODS.includes(method)) {
      throw new ApiError("METHOD_NOT_ALLOWED", `The method must be one of ${METHODS.join(", ")}.`);
    }
    // Forges' clients encode the slashes in a branch's or a file's name. Each is judged and sent plain.
    const spelt = isForgeKind(service.kind) ? arrival.path.replace(/%2f/gi, "/") : arrival.path;
    const [path, query] = [readPath(spelt), cleanQuery(arrival.search, agentKey)];

    const late = new AbortController();
    const tooSlow = (): void =>
      late.abort(new ApiError("INVALID_REQUEST", `The body took over ${uploadSeconds} seconds.`));
    const timer = setTimeout(tooSlow, 1000 * uploadSeconds);
    const reserve = (size: number): undefined => {
      late.signal.throwIfAborted();
      take(lease, size);
    };
    const received = await untilAborted(
      () => readBody(sent, bodyBytes, reserve),
      late.signal,
    ).finally(() => clearTimeout(timer));
    const body = decompress(received, sent.headers, bodyBytes);
    take(lease, body.length);
    const headers = headersToUpstream(sent.headers, service, agentKey);
    return { service, method, path, query, headers, body };
  }

  #plan({ call, agentId }: Arrival, request: ServiceRequest): Plan | Promise<Plan> {
    const { kind } = request.service;
    if (isForgeKind(kind))
      return planForgeCall({ call, agentId, capacity: this.#capacity }, request);
    return isModelKind(kind) ? planModelCall(request) : planPlainCall(request);
  }

  /**
   * Waits for people where a rule asks them, and for other calls whose reservations are in the way.
   * It also gives the service as it is by then, since a token may have been renewed.
   */
  async #permit(arrival: Arrival, plan: Plan): Promise<[Permit, OpenService]> {
    const { call, agentId, sent } = arrival;
    let { service } = arrival;
    const gateway = inProcess(call, { observed: plan.observed });
    const started = performance.now();
    // After a wait, the credential that was opened before it may have been taken away.
    const checkUnchanged = async (): Promise<void> => {
      service = await openService(call, service.name);
      if (service.updated_at === arrival.service.updated_at) return plan.checkAgain?.();
      throw new ApiError("BUSY", "The service was changed while this call waited. Send it again.", {
        retry_after: 2,
      });
    };
    const options = {
      waitSeconds: service.hold_seconds,
      stopWaiting: call.stopping,
      signal: sent.signal,
      onApproved: checkUnchanged,
    };
    for (let pause = BUDGET_POLL_MS.first; ; pause = Math.min(2 * pause, BUDGET_POLL_MS.longest)) {
      try {
        const permit = await begin(gateway, { agent_id: agentId, ...plan.action }, options);
        return [permit, service];
      } catch (error) {
        if (error instanceof Refusal && plan.explain) {
          error.message = [error.message, ...(await plan.explain(error.answer))].join("\n");
        }
        if (!(error instanceof BudgetReserved)) throw error;
      }
      const isLate = performance.now() - started > 1000 * this.#limits.budgetWaitSeconds;
      if (isLate || call.stopping.aborted) {
        const message =
          "Other calls have reserved what is left of the budget. Retry once they end.";
        throw new ApiError("BUDGET_RESERVED", message, { retry_after: 2 });
      }
      await sleep(pause * (0.5 + Math.random()), sent.signal);
      await checkUnchanged();
    }
  }
}
