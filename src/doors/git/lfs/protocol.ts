/** What git-lfs asks for, as its batch API and its basic transfers define it. */
import * as v from "valibot";
import { parseJson } from "../../../wire/json.ts";
import { rejection } from "../rejection.ts";

export const LFS_TYPE = "application/vnd.git-lfs+json";

export const LFS_LIMITS = {
  /** git-lfs asks for 100 at a time. */
  objects: 1000,
  requestBytes: 256 * 1024,
  answerBytes: 4 * 1024 * 1024,
  objectBytes: 5 * 1024 ** 3,
  transferSeconds: 3600,
} as const;

const SIZE = `an object's size must be 0 to ${LFS_LIMITS.objectBytes} bytes`;
const OID = "an object's id must be a SHA-256, in lower case";
const REF = "the ref's name must be at most 1024 characters";

export const LfsObject = v.object(
  {
    oid: v.pipe(v.string(OID), v.regex(/^[\da-f]{64}$/, OID)),
    size: v.pipe(
      v.number(SIZE),
      v.safeInteger(SIZE),
      v.minValue(0, SIZE),
      v.maxValue(LFS_LIMITS.objectBytes, SIZE),
    ),
  },
  "an object must have an oid and a size",
);
export type LfsObject = v.InferOutput<typeof LfsObject>;

export const RefName = v.pipe(v.string(REF), v.maxLength(1024, REF));

export const Batch = v.object(
  {
    operation: v.picklist(["download", "upload"], "the operation must be download or upload"),
    objects: v.pipe(
      v.array(LfsObject, "objects must be a list"),
      v.maxLength(LFS_LIMITS.objects, `a batch may name at most ${LFS_LIMITS.objects} objects`),
    ),
    ref: v.nullish(v.object({ name: v.nullish(RefName) }, "ref must have a name")),
  },
  "the body must be JSON with an operation and objects",
);

export function parseLfs<Output>(schema: v.GenericSchema<unknown, Output>, input: unknown): Output {
  const { success, output, issues } = v.safeParse(schema, input, { abortEarly: true });
  if (success) return output as Output;
  throw rejection("INVALID_LFS_REQUEST", 422, `Invalid LFS request: ${issues[0].message}.`);
}

/** Undefined for what is not JSON, which every schema then refuses in its own words. */
export function jsonOf(bytes: Uint8Array): unknown {
  return parseJson(new TextDecoder().decode(bytes));
}
