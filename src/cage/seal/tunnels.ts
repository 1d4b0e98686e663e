/** Decides each connection to a host that is no service, and opens it to the address that was judged. */
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf } from "../../base/errors.ts";
import { type Permit, withPermit } from "../../permit/permit.ts";
import { Refusal } from "../../permit/refusal.ts";
import { type HostPattern, matchesHost, spellHost, type Target } from "../../protect/hosts.ts";
import type { HostTraffic } from "../enclosure.ts";
import { mayConnect } from "./addresses.ts";
import type { GatewayRun } from "./gateway.ts";

export interface HostLists {
  /** By the user, with a flag or in `.cage.yaml`. */
  named: HostPattern[];
  defaults: HostPattern[];
}

/** Its message is for the model. `remedy` is for the user. */
export class HostRefusal extends Error {
  readonly remedy: string;

  constructor(target: Target, cause: string, remedy: string) {
    super(`Gatehouse refused ${spellHost(target)}: ${cause}. Ask the user to ${remedy}.`);
    this.remedy = remedy;
  }
}

const WAIT_SECONDS = 45;
const CONNECT_MS = 10_000;
const RECHECK_MS = 1000;
const RECHECK_TIMEOUT_MS = 5000;
const MAX_HOSTS = 1000;

const flagFor = ({ host, port }: Target): string =>
  `add --allow-host ${spellHost({ host, port: port === 443 ? undefined : port })}`;

async function dial(addresses: string[], port: number): Promise<Socket> {
  let failure: unknown;
  for (const host of addresses) {
    const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
    try {
      await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_MS) });
      return socket;
    } catch (error) {
      socket.destroy();
      failure = error;
    }
  }
  throw failure;
}

export class Tunnels {
  readonly traffic = new Map<string, HostTraffic>();
  readonly #run: GatewayRun;
  readonly #lists: HostLists;
  readonly #closed = new AbortController();
  /** Connections that arrive together share one decision. */
  readonly #deciding = new Map<string, Promise<string[]>>();
  /** People are asked about a host once for the run. */
  readonly #approved = new Set<string>();
  readonly #open = new Set<Socket>();
  /** The agent, and the delegations on which tunnels rest. */
  readonly #authority = new Set<string>();
  readonly #timer = setInterval(() => this.#recheck(), RECHECK_MS).unref();

  constructor(run: GatewayRun, lists: HostLists) {
    this.#run = run;
    this.#lists = lists;
    this.#authority.add(run.delegation.child_agent_id).add(run.delegation.id);
  }

  /** @throws {HostRefusal} or the reason why an allowed host could not be reached. */
  async open(target: Target): Promise<Socket> {
    const name = spellHost(target);
    const deciding =
      this.#deciding.get(name) ?? this.#decide(target).finally(() => this.#deciding.delete(name));
    this.#deciding.set(name, deciding);
    try {
      const socket = await dial(await deciding, target.port);
      this.#open.add(socket.on("close", () => this.#open.delete(socket)));
      if (this.#closed.signal.aborted) socket.destroy();
      this.#count(name, "reached");
      return socket;
    } catch (error) {
      if (error instanceof HostRefusal) {
        this.#count(name, "refused").remedy = error.remedy;
        throw error;
      }
      this.#count(name, "failed");
      throw new Error(`${name} is allowed, but could not be reached: ${messageOf(error)}`);
    }
  }

  /** Resolves once the decisions under way are recorded. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closed.abort();
    for (const socket of this.#open) socket.destroy();
    await Promise.allSettled(this.#deciding.values());
  }

  /** Names that lead nowhere cost the command nothing, and must not crowd out a host that it reached. */
  #count(host: string, outcome: "reached" | "refused" | "failed"): HostTraffic {
    const traffic = this.traffic.get(host) ?? { host, reached: 0, refused: 0, failed: 0 };
    const room = outcome === "reached" ? 2 * MAX_HOSTS : MAX_HOSTS;
    if (this.traffic.size < room) this.traffic.set(host, traffic);
    traffic[outcome]++;
    return traffic;
  }

  async #decide(target: Target): Promise<string[]> {
    const name = spellHost(target);
    if (this.#approved.has(name) && (await this.#stillHolds())) return this.#addressesOf(target);
    const { named, defaults } = this.#lists;
    const listed = [...named, ...defaults].some((pattern) => matchesHost(pattern, target));
    const action = {
      agent_id: this.#run.delegation.child_agent_id,
      action_type: "net:connect",
      scope_required: "net:connect",
      action_target: target.host,
      action_args: { ...target, listed },
    };
    let isPermitted = false;
    const beforeStart = ({ verdict, reason, approval, chain }: Permit): void => {
      // A mode that only observes lets a denial through, and must not open the seal.
      if (verdict !== "permit") throw this.#denied(target, reason);
      if (approval) this.#approved.add(name);
      for (const id of chain) this.#authority.add(id);
      isPermitted = true;
    };
    const options = {
      beforeStart,
      waitSeconds: WAIT_SECONDS,
      signal: this.#closed.signal,
      // Nothing has been connected yet, so what the ledger cannot record does not happen.
      onReportError(error: unknown): never {
        throw error;
      },
    };
    // A name is looked up only once it is allowed, since the lookup itself could carry data out.
    const run = (): Promise<string[]> => this.#addressesOf(target);
    return withPermit(this.#run.client, action, run, options).catch((error) => {
      if (isPermitted || error instanceof HostRefusal) throw error;
      if (!(error instanceof Refusal)) {
        throw new HostRefusal(target, "the gateway gave no decision", "check the gateway");
      }
      const url = error.isPending && error.answer.approval?.url;
      if (url) throw new HostRefusal(target, "it waits for approval", `have it reviewed at ${url}`);
      throw this.#denied(target, error.reason);
    });
  }

  #denied(target: Target, reason: string): HostRefusal {
    if (!this.#run.isTeams) return new HostRefusal(target, "nobody allowed it", flagFor(target));
    const remedy = "have the gateway allow net:connect to it, with a delegation and a rule";
    return new HostRefusal(target, reason.replace(/\.$/, ""), remedy);
  }

  async #addressesOf(target: Target): Promise<string[]> {
    const { host, port } = target;
    const found = isIP(host) ? [{ address: host }] : await lookup(host, { all: true });
    const addresses = found.map(({ address }) => address).sort((a, b) => isIP(a) - isIP(b));
    const own = Object.values(networkInterfaces()).flatMap((all = []) => all.map((a) => a.address));
    const allowed = addresses.filter((one) => mayConnect(target, one, this.#lists.named, own));
    if (allowed.length > 0) return allowed;
    const [address = host] = addresses;
    const cause = `${address} is on this machine or a private network`;
    throw new HostRefusal(target, cause, `add --allow-host ${spellHost({ host: address, port })}`);
  }

  /** False after a freeze, a revocation or the run's expiry, and if the gateway cannot say. */
  async #stillHolds(): Promise<boolean> {
    if (Date.parse(this.#run.delegation.expires_at ?? "") <= Date.now()) return false;
    const signal = AbortSignal.timeout(RECHECK_TIMEOUT_MS);
    return this.#run.client.checkRevocations({ keys: [...this.#authority] }, { signal }).then(
      ({ revoked }) => revoked.length === 0,
      () => false,
    );
  }

  async #recheck(): Promise<void> {
    if (this.#open.size === 0 || (await this.#stillHolds())) return;
    for (const socket of this.#open) socket.destroy();
  }
}
