import * as fc from "fast-check";

/** Seeded, so that a failure repeats. `SEED` tries other cases. */
export function holds(property, numRuns = 300) {
  return fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns });
}
