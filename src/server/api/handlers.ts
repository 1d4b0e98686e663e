/** The use case behind each route. */
import { createAgent, designateRoot, listAgents, setPosture } from "../../gateway/agents.ts";
import { anchor } from "../../gateway/anchor.ts";
import { getApproval, listApprovals } from "../../gateway/approvals.ts";
import { audit } from "../../gateway/audit.ts";
import type { Call } from "../../gateway/change.ts";
import { delegate } from "../../gateway/delegate.ts";
import { listDelegations } from "../../gateway/delegations.ts";
import { evaluate } from "../../gateway/evaluate.ts";
import { exportLedger, listEntries } from "../../gateway/export.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { createKey, listKeys, revokeKey, whoami } from "../../gateway/keys.ts";
import { getModes, setMode } from "../../gateway/modes.ts";
import * as operator from "../../gateway/operator.ts";
import { getPolicy, setPolicy } from "../../gateway/policy.ts";
import { currentCheckpoint, prove } from "../../gateway/proofs.ts";
import { agentDenials, agentReceipts, recentReceipts } from "../../gateway/receipts.ts";
import { redeem } from "../../gateway/redeem.ts";
import { reportOutcome } from "../../gateway/report.ts";
import { listRepositories, removeRepository, setRepository } from "../../gateway/repositories.ts";
import { rotateSecret } from "../../gateway/reseal.ts";
import { review } from "../../gateway/review.ts";
import { revoke } from "../../gateway/revoke.ts";
import { checkRevocations } from "../../gateway/revoked.ts";
import { createConsoleLink } from "../../gateway/sessions.ts";
import { getSettings, setSettings } from "../../gateway/settings.ts";
import { signup } from "../../gateway/signup.ts";
import { slackStatus, testSlack } from "../../gateway/slack/status.ts";
import { checkReceipt, proveReceipt, publishedKeys } from "../../gateway/verify.ts";
import type { ACCESS } from "../../wire/access.ts";
import type { Input, Output, RouteName } from "../../wire/routes.ts";
import { VERSION } from "../../wire/version.ts";
import type { Metrics } from "../metrics.ts";
import { describeApi } from "./openapi.ts";

/** Only a route that takes an API key is given a caller. */
type Handlers = {
  [Name in RouteName]: (
    context: (typeof ACCESS)[Name] extends string ? Gateway : Call,
    input: Input<Name>,
  ) => Promise<Output<Name>> | Output<Name>;
};

export function createHandlers(metrics: Metrics): Handlers {
  return {
    health: () => ({ status: "ok", service: "gatehouse", version: VERSION }),
    jwks: publishedKeys,
    openapi: describeApi,
    metrics: ({ store }) => new Blob([metrics.render(store.counts)]).stream(),
    signup,
    whoami,
    createKey,
    listKeys,
    revokeKey,
    createConsoleLink,
    getModes,
    setMode,
    getSettings,
    setSettings,
    slackStatus,
    testSlack,
    createAgent,
    listAgents,
    setPosture,
    designateRoot,
    delegate,
    listDelegations,
    revoke,
    async evaluate(call, request) {
      const answer = await evaluate(call, request);
      if (!call.idempotency?.wasReplayed) metrics.countDecision(answer);
      return answer;
    },
    redeem,
    reportOutcome,
    anchor,
    checkRevocations,
    getPolicy,
    setPolicy,
    listApprovals,
    getApproval,
    approve: (call, input) => review(call, input, "approve"),
    deny: (call, input) => review(call, input, "deny"),
    setRepository,
    listRepositories,
    removeRepository,
    recentReceipts,
    agentReceipts,
    agentDenials,
    proveReceipt,
    verify: checkReceipt,
    entries: listEntries,
    checkpoint: ({ store, caller }) => currentCheckpoint(store, caller.tenant_id),
    proof: prove,
    audit,
    exportLedger,
    listTenants: operator.listTenants,
    suspendTenant: (gateway, input) => operator.setTenantStatus(gateway, input, "suspended"),
    resumeTenant: (gateway, input) => operator.setTenantStatus(gateway, input, "active"),
    recoverTenant: operator.recoverTenant,
    rotateSecret,
    rotateSigningKey: operator.rotateSigningKey,
  };
}
