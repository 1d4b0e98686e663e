/**
 * How much of a budget a model's call reserves. The worst case is reserved if it fits. If not, the
 * cap on output is lowered until it does, so that a small budget is both safe and usable.
 */
import { costToMicros } from "../../../policy/authority/money.ts";
import type { Headroom } from "../../../policy/authority/reservation.ts";
import type { Rates } from "./prices.ts";

/** What a request may use, in tokens. */
export interface Demand {
  /** A bound on the prompt, unless it refers to something that the provider holds. */
  mostInput: number;
  /** A cautious guess at the prompt. */
  likelyInput: number;
  /** The cap that was asked for, or else the most that any model writes. */
  cap: number;
  /** The highest cap that may be sent in its place. */
  highestCap: number;
  leastCap: number;
  /** `output` is for one token in each of the answers that were asked for. */
  rates: Rates;
}

export interface Reservation {
  cost: number;
  /** Set if the cap must be lowered to this. */
  cap?: number;
  /** Set if the call fits only once other calls have given back what they reserved. */
  mustWait?: true;
}

/** Below this many tokens, a call had better wait for others to end than have its answer cut. */
const AMPLE_CAP = 8192;
/** Above this many, a lowered cap takes only half of what is left, so that other calls can run too. */
const GENEROUS_CAP = 32_000;

export function worstCase({ mostInput, cap, rates }: Demand): number {
  return mostInput * rates.input + cap * rates.output;
}

export function reserve(demand: Demand, { left, reserved }: Headroom): Reservation {
  const { mostInput, likelyInput, leastCap, highestCap, rates } = demand;
  const costOf = (input: number, cap: number): number => input * rates.input + cap * rates.output;
  const worst = worstCase(demand);
  if (worst <= left) return { cost: worst };

  const capFor = (input: number): number => {
    const fitting = Math.floor((left - input * rates.input) / rates.output) || 0;
    return Math.min(highestCap, Math.max(Math.min(fitting, GENEROUS_CAP), Math.floor(fitting / 2)));
  };
  const reserving = (cap: number): Reservation => ({
    cost: Math.min(left, costOf(mostInput, cap)),
    cap: cap < demand.cap ? cap : undefined,
  });
  const bounded = capFor(mostInput);
  if (bounded >= Math.min(highestCap, AMPLE_CAP)) return reserving(bounded);

  // The cost of the smallest answer. If even that does not fit, it is returned below so that the
  // call is denied for it.
  const least = costOf(likelyInput, leastCap);
  if (reserved > 0 && least <= left + reserved) return { cost: 0, mustWait: true };

  // The bound on a prompt is about three times its size, and would leave the end of a budget
  // unusable. So a call with no other under way may go by the guess. It then reserves all that is
  // left, so that no other can start beside it.
  const guessed = capFor(likelyInput);
  return guessed >= leastCap ? reserving(guessed) : { cost: least };
}

/**
 * A decision may be attempted several times, each against another budget. If a commit's reply was
 * lost, an earlier attempt may be the one that was committed. So the reservation is found by what
 * the permit was charged.
 */
export function committedOf(attempts: Reservation[], charged: number): Reservation {
  const paidFor = attempts.filter(({ cost }) => costToMicros(cost) <= costToMicros(charged));
  const [dearest] = paidFor.sort((one, other) => other.cost - one.cost);
  if (!dearest) throw new Error("A metered call was permitted without its reservation");
  return dearest;
}
