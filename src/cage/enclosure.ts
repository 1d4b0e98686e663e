/** How a budget and a seal take part in a run. Their code loads only for a run that asks for one. */
import type { Environment } from "./git/run.ts";
import type { Isolation } from "./process/isolate.ts";
import type { RefusedPush } from "./push/judge.ts";

export interface HostTraffic {
  /** With its port. */
  host: string;
  /** Set for a service, whose calls are counted. For any other host, connections are. */
  service?: string;
  reached: number;
  refused: number;
  /** Allowed, but the host did not answer. */
  failed: number;
  /** What would let a refused connection through. */
  remedy?: string;
}

export interface BoundsReport {
  sealed: boolean;
  spend: {
    /** The address of a team's gateway, or null if the run had a gateway of its own. */
    gateway: string | null;
    delegation: string;
    limit: number | null;
    /** Null if the gateway could not be asked. */
    spent: number | null;
    /** The services whose calls count. */
    metered: string[];
    refused_calls: number;
  };
  hosts: HostTraffic[];
  /** Two files that are written once the report is, since the record holds the report's digest. */
  signed_record: { file: string; keys: string };
}

export interface Confinement {
  /** The words that go before the command. */
  prefix: string[];
  onMessage?(message: string, child: Bun.Subprocess, handle?: unknown): void;
  /** Throws if the process that has ended never came to start the command. */
  checkStarted?(): void;
}

export interface Enclosure {
  /** Flags that lead a coding agent to the run's gateway, and let it work in a seal. */
  agentFlags: string[];
  /** The same for an agent that takes settings only from a file, of which the run has a copy. */
  editSettings?(text: string): string;
  environment(env: Environment): Environment;
  /** Set for a seal, which takes the place of isolation. */
  confine?(isolation: Isolation, command: string[], env: Environment): Confinement;
  close(): Promise<{ bounds: BoundsReport; refusals: RefusedPush[]; limits: string[] }>;
}
