/** Whether an identity provider vouches for an address. Each says so in its own way. */
import { ApiError } from "../../wire/api-error.ts";

export type Claims = Record<string, unknown>;

const ENTRA_HOSTS = [
  "login.microsoftonline.com",
  "login.microsoftonline.us",
  "login.partner.microsoftonline.cn",
];
/** The directory that holds every personal Microsoft account. */
const PERSONAL_ACCOUNTS = "9188040d-6c67-4c5b-b112-36a304b66dad";

export const isEntra = (issuer: string): boolean => ENTRA_HOSTS.includes(new URL(issuer).host);
export const isGoogle = (issuer: string): boolean => new URL(issuer).host === "accounts.google.com";

const refuse = (message: string): ApiError => new ApiError("FORBIDDEN", message);

/** A directory's admin can type any address into an account. `xms_edov` says that its domain is theirs. */
function addressFromEntra({ email, xms_edov, tid, idp, acct }: Claims): string {
  if (typeof email !== "string" || ![true, "true", "1"].includes(xms_edov as string)) {
    throw refuse(
      "Microsoft Entra does not say that the domain of your email address is verified. Ask the operator to add the optional claims email and xms_edov to the ID token.",
    );
  }
  // The claim is also true for a personal account, which can keep a former work address.
  const isGuest = `${acct}` === "1" || (idp !== undefined && !`${idp}`.includes(`/${tid}/`));
  if (isGuest || tid === PERSONAL_ACCOUNTS) {
    throw refuse(
      `${email} is a guest's or a personal Microsoft account. Use your organization's account.`,
    );
  }
  return email;
}

/** The address and its verified flag must come from the same claims. A missing flag counts as false. */
export function addressIn(issuer: string, claims: Claims): string {
  if (isEntra(issuer)) return addressFromEntra(claims);
  const { email, email_verified, hd } = claims;
  if (typeof email !== "string" || (email_verified !== true && email_verified !== "true")) {
    throw refuse(
      "The identity provider does not say that your email address is verified. Verify it there, or use another account.",
    );
  }
  // A personal account can be made with a work address, and stays verified after its owner leaves.
  if (isGoogle(issuer) && !hd && !/@gmail\.com$/i.test(email)) {
    throw refuse(
      `${email} is a personal Google account, so Google does not vouch for the address. Use your organization's account.`,
    );
  }
  return email;
}
