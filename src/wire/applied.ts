/** What `gatehouse apply` asks of a gateway beyond the usual routes. */
import * as v from "valibot";
import { Digest, Id, text } from "./fields.ts";
import { LIMITS } from "./limits.ts";

const AT_MOST = `must hold at most ${LIMITS.appliedItems} items`;
const Items = v.pipe(v.array(text(), "must be a list"), v.maxLength(LIMITS.appliedItems, AT_MOST));

export const Applied = v.object({ items: v.array(v.string()) });
export const AppliedChange = v.object({
  add: v.optional(Items, []),
  remove: v.optional(Items, []),
  /** The file's digest, which the ledger records. */
  file_digest: Digest,
});

/** `name` is `service:NAME`, `repository:OWNER/NAME` or `webhook`. */
export const SecretToCompare = v.object({ name: Id, digest: Digest });
export const SecretCompared = v.object({ is_same: v.boolean() });
