/** Records of other kinds, signed with noble as another party would sign them. */
import { contextId, hash, hashText, nobleSign, publicKey } from "./support.ts";

const base = (event_type, signer) => ({
  spec_version: "atrib/1.0",
  event_type,
  content_id: hash("content"),
  creator_key: publicKey(signer),
  context_id: contextId,
  chain_root: hashText(contextId),
  timestamp: 1,
});

export function transaction(signers) {
  const record = { ...base("https://atrib.dev/v1/types/transaction", signers[0]), signers: [] };
  const signed = (signer) => ({
    creator_key: publicKey(signer),
    signature: nobleSign(record, signer),
  });
  return { ...record, signature: "", signers: signers.map(signed) };
}

export function attestation(signer, target) {
  const content = { attests: "reliable", target };
  const record = {
    ...base("https://atrib.dev/v1/extensions/attestation", signer),
    args_hash: hash(content),
  };
  return { content, record: { ...record, signature: nobleSign(record, signer) } };
}
