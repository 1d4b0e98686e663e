/** `gatehouse/gate`: decides, runs and signs actions inside your own process. It needs no server. */

export { InvalidEvidence } from "../proof/invalid.ts";
export {
  computeProtectedMcpBinding,
  type ProtectedMcpAction,
  type ProtectedMcpCall,
  type ProtectedMcpCredential,
  type ProtectedMcpRequest,
  type RevokedKeys,
} from "./call.ts";
export { type ActionChain, createActionChain } from "./chain.ts";
export { buildActionGateDecisionEntry, buildActionGateOutcomeEntry } from "./entries.ts";
export type { ActionGateEvaluator, ActionGatePolicyInput } from "./evaluate.ts";
export type { ActionGateExecution } from "./execute.ts";
export {
  createProtectedMcpExecutor,
  type ProtectedMcpDispatchResult,
  type ProtectedMcpExecutor,
  type ProtectedMcpExecutorOptions,
} from "./executor.ts";
export {
  ACTION_GATE_DECISION_EVENT_TYPE_URI,
  ACTION_GATE_DECISION_SCHEMA,
  ACTION_GATE_OUTCOME_EVENT_TYPE_URI,
  ACTION_GATE_OUTCOME_SCHEMA,
  DEFAULT_ACTION_GATE_SERVER_URL,
} from "./format.ts";
export { type GatewayGate, type GatewayGateOptions, joinGateway } from "./gateway.ts";
export type { ActionGateIssueCode } from "./issues.ts";
export { hashCanonical, hashCanonical as digestCanonical } from "./json.ts";
export { creatorKeyFor, resolveActionGatePrivateKey } from "./keys.ts";
export { type PermitOptions, requirePermit } from "./middleware.ts";
export type { ActionGateOptions, ActionGateRecordSink } from "./options.ts";
export {
  createMemoryProtectedMcpPermitStore,
  type ProtectedMcpPermit,
  type ProtectedMcpPermitStore,
  type ProtectedMcpRefusal,
} from "./permits.ts";
export {
  type Attestation,
  type CorroborationOptions,
  requireCorroborated,
  requireTrustedTransaction,
  type TrustedTransactionOptions,
} from "./policies.ts";
export { recordHashFor } from "./record.ts";
export {
  type ActionGateDeliveryError,
  type ActionGateRunResult,
  type RunGatedActionInput,
  runGatedAction,
} from "./run.ts";
export { type SavedRunOptions, type VerifiedAction, verifySavedRun } from "./saved.ts";
export { signActionGateDecision, signActionGateOutcome } from "./sign.ts";
export type * from "./types.ts";
export { type ActionGateVerification, verifyActionGateRun } from "./verify.ts";
