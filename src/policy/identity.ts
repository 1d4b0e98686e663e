/** Who counts as the same person, and who is on a list of addresses and domains. */

function split(name: string): [local: string, domain: string | undefined] {
  const [local = "", ...domain] = name.normalize("NFKC").toLowerCase().split("@");
  return [local.replace(/\+.*/s, ""), domain.length > 0 ? domain.join("@") : undefined];
}

/** A bare name is any address with that local part. It errs towards "the same", which only refuses. */
export function isSamePerson(a: string, b: string): boolean {
  const [[localA, domainA], [localB, domainB]] = [split(a), split(b)];
  return (
    localA === localB && (domainA === undefined || domainB === undefined || domainA === domainB)
  );
}

/** One `@`, and ASCII only: lower-casing some other letters would give someone else's address. */
export function isAddress(name: string): boolean {
  return /^[\w.+'%-]+@[a-z\d-]+(\.[a-z\d-]+)+$/i.test(name);
}

/** The entry that names the address, or else the one for its domain. A bare name is on no list. */
export function findListed(entries: readonly string[], address: string): string | undefined {
  if (!isAddress(address)) return undefined;
  const [, domain] = split(address);
  return (
    entries.find((entry) => isAddress(entry) && isSamePerson(entry, address)) ??
    entries.find((entry) => entry.toLowerCase().replace(/^@/, "") === domain)
  );
}
