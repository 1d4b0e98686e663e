/** All that the broker needs to know about git. Nothing here touches a disk or a network. */
export { rewriteAdvertisement } from "./advertisement.ts";
export { blankSecrets } from "./blank.ts";
export type { Diff } from "./diff.ts";
export { GitError, type GitErrorCode, isUnknown, type Unknown } from "./errors.ts";
export {
  type Inspection,
  inspectPush,
  type Operation,
  type Paths,
  type RefInspection,
} from "./inspect.ts";
export { type GitLimits, SERVER_LIMITS, WORKER_LIMITS } from "./limits.ts";
export type { Commit } from "./objects.ts";
export {
  type Client,
  type Command,
  type Push,
  type PushRequest,
  readPush,
  writePush,
} from "./push.ts";
export { refNameFault } from "./ref-name.ts";
export {
  keepAlive,
  type RefResult,
  type Report,
  readReport,
  writeMessages,
  writeRefusal,
  writeReport,
} from "./report.ts";
export { UPLOAD_PACK_HEADERS, type UploadPack } from "./upstream.ts";
