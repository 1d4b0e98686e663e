/** `gatehouse/verify`: checks what a gateway signed, with no server. */

export { digest } from "./canonical.ts";
export { type Checkpoint, verifyCheckpoint } from "./checkpoint.ts";
export { type Entry, verifyReceipt } from "./entry.ts";
export { type InvalidCode, InvalidEvidence } from "./invalid.ts";
export { type KeySet, readKeySet } from "./keys.ts";
export { verifyAnswer } from "./verify-answer.ts";
export {
  readCheckpoint,
  type Verified,
  type VerifyOptions,
  verifyEvidence,
} from "./verify-file.ts";
export { verifyProof } from "./verify-proof.ts";
