/** What use cases call, inside their transaction, to have Slack told of it afterwards. */
import type { Transaction } from "../../store/transaction.ts";
import { enqueue } from "../outbox.ts";

/** All that touches the channel shares a lane, so an update never overtakes its message. */
const lane = "channel";

export function announceApproval(transaction: Transaction, id: string): void {
  if (!transaction.tenant?.settings.slack) return;
  enqueue(transaction, { id, kind: "announce", lane, payload: null });
}

/** Brings one approval's message up to date, or without an id every open one's. */
export function refreshMessages(transaction: Transaction, approvalId: string | null = null): void {
  if (transaction.tenant?.settings.slack?.kind !== "app") return;
  const id = `refresh:${transaction.next.seq}`;
  enqueue(transaction, { id, kind: "refresh", lane, payload: approvalId });
}

export function startCheckpoints(transaction: Transaction): void {
  enqueue(transaction, { id: "checkpoint", kind: "checkpoint", lane, payload: null });
}
