/** Signs a run of ledger entries, each linked to the one before. */
import { linkTo } from "../proof/entry.ts";
import { signJson } from "../proof/jws.ts";
import { leafHash } from "../proof/merkle.ts";
import type { PrivateSigner } from "../proof/signer.ts";
import { packJws } from "./packing.ts";

export interface Signed {
  jws: string;
  /** The same, as the database is to hold it. */
  packed: string;
  /** What the next entry gives as its `prev`. */
  link: string;
}

/** A JSON string escapes its quotes, so this can only match a member. The envelope's comes first. */
const UNLINKED = ',"prev":null';

/**
 * Each text is an entry's claims as JSON, with its envelope first and null for `prev`. The argument
 * `prev` is the link to the entry before the first.
 */
export function signEntries(texts: string[], signer: PrivateSigner, prev: string | null): Signed[] {
  let link = prev;
  return texts.map((text) => {
    const jws = signJson(link ? text.replace(UNLINKED, `,"prev":"${link}"`) : text, signer);
    link = linkTo(leafHash(jws));
    return { jws, packed: packJws(jws), link };
  });
}
