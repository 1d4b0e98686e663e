/**
 * Records the digest of evidence that is kept elsewhere, which proves that the evidence existed by
 * then.
 */
import { digest } from "../../proof/canonical.ts";
import { BY } from "../../store/writer/lookups.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { type Call, change } from "../change.ts";
import { isFrozen } from "../tenants/freeze.ts";

export function anchor(call: Call, input: Input<"anchor">): Promise<Output<"anchor">> {
  const claims = { subject: input.subject, digest: input.digest, agent_id: call.caller.agent_id };
  const { agent_id } = call.caller;
  return change(call, agent_id ? [[BY.agent, agent_id]] : [], (transaction) => {
    // An agent that was stopped may still hand in its evidence, but not fill the disk with it.
    const status = agent_id && transaction.one(BY.agent, agent_id)?.status;
    if (status === "suspended" || status === "revoked" || isFrozen(transaction))
      call.countDenial?.();
    const answer = { anchor_id: transaction.next.id, ...claims, seq: transaction.next.seq };
    transaction.append("anchor", { ...claims, answer_digest: digest(answer) });
    return transaction.withReceipt(answer);
  });
}
