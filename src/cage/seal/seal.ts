/** `--seal`: joins the file system, the network's one exit and the remotes into one way to start a command. */
import type { Server } from "node:net";
import { join, relative } from "node:path";
import type { HostPattern } from "../../protect/hosts.ts";
import { PACKAGE_REGISTRIES, spellHost, type Target, targetOf } from "../../protect/hosts.ts";
import type { Confinement, HostTraffic } from "../enclosure.ts";
import type { Environment } from "../git/run.ts";
import type { Isolation } from "../process/isolate.ts";
import type { RefusedPush } from "../push/judge.ts";
import type { Session } from "../session.ts";
import type { Workspace } from "../state/workspace.ts";
import { isLoopback } from "./addresses.ts";
import type { StartedAgent } from "./agent-homes.ts";
import { ACCOUNTS } from "./agents.ts";
import { Bubblewrap, cannotSeal, checkPlaces } from "./bubblewrap.ts";
import { findCaches } from "./caches.ts";
import { createAuthority } from "./certificates.ts";
import { layOutFiles } from "./files.ts";
import type { GatewayRun } from "./gateway.ts";
import { GitServer } from "./git-server.ts";
import type { Handler } from "./http.ts";
import { SealProxy } from "./proxy.ts";
import type { Relay } from "./relay.ts";
import { brokeredAddresses, pathOutside, remoteAddresses } from "./remotes.ts";
import { Scratch } from "./scratch.ts";
import type { Blanks } from "./secrets.ts";
import { Tunnels } from "./tunnels.ts";
import { trustBundle, withProxy } from "./variables.ts";

/** What can be made ready while the gateway opens. */
export interface Preparation extends Disposable {
  workspace: Workspace;
  self: string[];
  scratch: Scratch;
  bubblewrap: Bubblewrap;
  home: string;
  caches: string[];
  canOverlay: boolean;
}

export interface SealParts {
  session: Session;
  run: GatewayRun;
  relay: Relay;
  agent: StartedAgent | undefined;
  named: HostPattern[];
  keys: Blanks;
}

/** Above the ports that the kernel hands out, and that servers usually take. */
const FIRST_PROXY_PORT = 61_080;
/** The seal has no right to listen below this. */
const LOWEST_PORT = 1024;
const BUNDLE = "/run/gatehouse/authorities.pem";

/** @throws CAGE_SEAL_UNAVAILABLE, with the fix. */
export async function prepareSeal(workspace: Workspace, self: string[]): Promise<Preparation> {
  const home = checkPlaces(workspace.root, self);
  using undo = new DisposableStack();
  const scratch = undo.use(new Scratch(workspace));
  const [bubblewrap, caches] = [
    new Bubblewrap(scratch),
    findCaches(home, workspace.root, process.env),
  ];
  const canOverlay = await bubblewrap.probe(caches);
  const kept = undo.move();
  const parts = { workspace, self, scratch, bubblewrap, home, caches, canOverlay };
  return { ...parts, [Symbol.dispose]: () => kept.dispose() };
}

/**
 * Programs use no proxy for loopback, so each allowed loopback host gets a port of its own in the
 * seal. Gives each host by the address that it has inside.
 */
function loopbackPorts({ named, run }: SealParts): Map<string, Target> {
  const services = run.services.flatMap(({ upstream }) => targetOf(new URL(upstream)) ?? []);
  return new Map(
    [...named, ...services].flatMap(({ host, port = 0 }) => {
      const inside = spellHost({ host: host === "localhost" ? "127.0.0.1" : host, port });
      return isLoopback(host) && port >= LOWEST_PORT ? [[inside, { host, port }] as const] : [];
    }),
  );
}

export class Seal {
  /** Where the command finds the proxy and the relay. */
  readonly origin: string;
  /** Each address that git may be asked for, with the one that serves it. */
  readonly remotes: Map<string, string>;
  readonly signInHosts: string[];
  /** The files, from the root, in which the command sees a placeholder for a key. */
  blanked: string[] = [];
  readonly #prepared: Preparation;
  readonly #parts: SealParts;
  readonly #ports: Map<string, Target | undefined>;
  readonly #listeners: Server[] = [];
  readonly #bundle: string;
  readonly #tunnels: Tunnels;
  readonly #proxy: SealProxy;
  readonly #git: GitServer | undefined;

  constructor(prepared: Preparation, parts: SealParts) {
    const { scratch, workspace, self } = prepared;
    const { session, run, relay, agent, named } = parts;
    const { spec, tree, settings } = session;
    [this.#prepared, this.#parts, this.#ports] = [prepared, parts, loopbackPorts(parts)];
    let port = FIRST_PROXY_PORT;
    while (this.#ports.has(`127.0.0.1:${port}`)) port++;
    this.#ports.set(`127.0.0.1:${port}`, undefined);
    const origin = `http://127.0.0.1:${port}`;
    this.origin = origin;

    if (tree.git) tree.git.env.PATH = pathOutside(tree.root, tree.git.env.PATH);
    const place = { scratch, self, mirrors: join(workspace.state, "remotes") };
    const git =
      !run.isTeams && spec.repository && tree.git
        ? new GitServer(session, spec.repository, tree.git, place)
        : undefined;
    this.#git = git;
    this.remotes = git
      ? new Map([...git.paths].map(([address, path]) => [address, origin + path]))
      : brokeredAddresses(run, remoteAddresses(tree.root, settings), origin);

    this.signInHosts = agent ? ACCOUNTS[agent.name].signInHosts : [];
    const defaults = [...PACKAGE_REGISTRIES, ...this.signInHosts].map((host) => ({
      host,
      port: 443,
    }));
    const [tunnels, authority] = [new Tunnels(run, { named, defaults }), createAuthority(spec.id)];
    const serveOwn: Handler = (request, response) => {
      const url = new URL(request.url ?? "", origin);
      const server = git && url.pathname.startsWith("/remotes/") ? git : relay;
      return server.serve(request, response, url);
    };
    this.#tunnels = tunnels;
    this.#proxy = new SealProxy({ origin, serveOwn, run, relay, tunnels, authority });
    this.#bundle = scratch.file(trustBundle(process.env, authority.certificate));
  }

  environment(env: Environment): Environment {
    return withProxy(env, this.origin, BUNDLE);
  }

  confine(isolation: Isolation, command: string[], env: Environment): Confinement {
    const { session, agent, keys } = this.#parts;
    const { bubblewrap, self, scratch, home, caches, canOverlay } = this.#prepared;
    const words = [...command, ...self];
    const layout = {
      session,
      isolation,
      scratch,
      home,
      caches,
      canOverlay,
      agent,
      words,
      env,
      keys,
    };
    const { mounts, blanked } = layOutFiles(layout);
    mounts.add(BUNDLE, ["--ro-bind", this.#bundle]);
    this.blanked = blanked.map((path) => relative(session.tree.root, path));
    const awaited = new Map(this.#ports);
    return {
      prefix: bubblewrap.prefix(mounts, self, [...awaited.keys()]),
      onMessage: (address, child, handle) => {
        const target = awaited.get(address);
        if (!awaited.delete(address)) return;
        const listener = handle as Server;
        this.#listeners.push(listener.on("connection", (one) => this.#proxy.accept(one, target)));
        child.send("taken");
      },
      checkStarted() {
        if (awaited.size > 0) throw cannotSeal("bubblewrap did not start it. Its reason is above.");
      },
    };
  }

  async close(): Promise<{ hosts: HostTraffic[]; refusals: RefusedPush[] }> {
    for (const listener of this.#listeners.splice(0)) listener.close();
    this.#proxy.close();
    await this.#tunnels.close();
    return { hosts: [...this.#tunnels.traffic.values()], refusals: this.#git?.refusals() ?? [] };
  }
}
