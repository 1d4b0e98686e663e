/** Names what went wrong when a file was saved or pasted, so that it is not taken for a forgery. */
import { EXPORT_FORMAT, PROOF_FORMAT } from "../wire/ledger.ts";

/** The first that fits. A cause quotes nothing, since the file may be a secret named by mistake. */
const CAUSES: [sign: RegExp | string, cause: string][] = [
  [/^$/, "is empty"],
  ["\0", "is not UTF-8 text. Save it as UTF-8"],
  [/^HTTP\//, "starts with HTTP headers. Save the body alone"],
  [/^</, "is a web page. Check the address that it came from"],
  [/^\{\s*"error":/, "is an error that the gateway gave. Read it, and ask again"],
  // One checkpoint in 4,096 has a root whose base64 starts with two slashes.
  [/^(?![\w+/]{43}=$)(\/\/|#)/m, "holds a comment. Remove it"],
  [/^>/m, "is quoted as in a reply. Remove each line's >"],
  [/^gatehouse\//, "is a damaged checkpoint. Its signature must be one line that starts with —"],
  [EXPORT_FORMAT, "is an export that was reformatted. Each entry must be one line, as jq -c gives"],
  [/[“”]\s*:/, 'holds curly quotes. Use straight ones (")'],
  [/:\u00a0/, "holds a no-break space. Use an ordinary one"],
  [/,\s*[}\]]/, "has a comma before a closing bracket. Remove it"],
  [/^\{.*[^}]$/s, "was cut short, or has more after its closing brace"],
  [PROOF_FORMAT, "is a proof with a part missing, added or of the wrong type"],
];

/** The end of a sentence about `text`, which is trimmed and could not be read. */
export function whyUnreadable(text: string, otherwise: string): string {
  const fits = (sign: RegExp | string): boolean =>
    typeof sign === "string" ? text.includes(sign) : sign.test(text);
  return CAUSES.find(([sign]) => fits(sign))?.[1] ?? otherwise;
}
