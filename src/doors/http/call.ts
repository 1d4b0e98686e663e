/** What the parts of this door hand to each other. */
import type { Observation } from "../../gateway/actions/evaluate.ts";
import type { OpenService } from "../../gateway/resources/services.ts";
import type { Action, Answer } from "../../wire/decisions.ts";
import type { Path } from "./path.ts";

/** An agent's request, once it has been read and cleaned. */
export interface ServiceRequest {
  service: OpenService;
  method: string;
  path: Path;
  /** Without its question mark. */
  query: string;
  /** Those that upstream will get. */
  headers: Headers;
  body: Uint8Array;
}

/** Follows an answer as it passes, to work out what the call cost. */
export interface UsageMeter {
  /** Is given the answer's headers, if an answer comes. */
  start(headers: Headers): void;
  /** Gives the bytes that go on to the agent. */
  push(chunk: Uint8Array): Uint8Array;
  /** Whether the provider has reported the final usage, so that the rest of the answer is free. */
  readonly isFinal: boolean;
  /** Call it once no more will come. `claims` go into the outcome's entry. */
  settle(): { cost: number; claims: object };
}

/** What a kind of service makes of a request: the action to decide, and how to carry it out. */
export interface Plan {
  action: Omit<Action, "agent_id">;
  observed: Observation;
  /** What is sent, if that is not the request as it came. */
  request?: ServiceRequest;
  /** Is called once people have approved. It throws if what they saw no longer holds. */
  checkAgain?(): Promise<void>;
  /** Further lines for an agent that is denied. */
  explain?(answer: Answer): Promise<string[]>;
  /** For a metered call that is permitted at this cost: the body to send, and its answer's meter. */
  start?(charged: number): { body: Uint8Array | string; meter: UsageMeter };
}
