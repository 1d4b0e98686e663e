/** The console over plain HTTP, as a browser without JavaScript uses it. It works on any `Site`. */
import type { Site } from "./tenant.ts";

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'" };
const decode = (html: string) => html.replace(/&(amp|lt|gt|quot|#39);/g, (_, it) => ENTITIES[it]);
const attribute = (tag: string, name: string) =>
  decode(new RegExp(` ${name}="([^"]*)"`).exec(tag)?.[1] ?? "");

/** What a person reads. */
export const textOf = (html: string) =>
  decode(
    html
      .replace(/<head>.*<\/head>/s, "")
      .replace(/<\/?(bdi|mark|code)\b[^>]*>/g, "")
      .replace(/(<[^>]*>| )+/g, " "),
  );

/** Where the button with this label posts to, and what it sends. */
export function buttonOf({ html }: { html: string }, label: string) {
  for (const [form] of html.matchAll(/<form.*?<\/form>/gs)) {
    const [tag] = new RegExp(`<button[^>]*>${label}</button>`).exec(form) ?? [];
    if (!tag) continue;
    const action = attribute(tag, "formaction") || attribute(form, "action");
    return { action, fields: { [attribute(tag, "name")]: attribute(tag, "value") } };
  }
  throw new Error(`No button "${label}" in: ${textOf(html)}`);
}

/** Someone with a cookie jar. Every address goes to `site`, whichever origin it names. */
export function visitor(site: Site, { headers = {}, cookies = new Map<string, string>() } = {}) {
  /** Follows the redirects that stay in the console. */
  async function open(address: string, init: RequestInit = {}) {
    const { pathname, search } = new URL(address, site.url);
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await (site.fetch ?? fetch)(new URL(pathname + search, site.url), {
      ...init,
      redirect: "manual",
      headers: { cookie, ...headers, ...init.headers },
    });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) cookies.set(name, value);
      else cookies.delete(name);
    }
    const [html, location] = [await response.text(), response.headers.get("location")];
    if (location?.startsWith("/")) return open(location);
    const { status } = response;
    return { status, headers: response.headers, path: pathname, html, text: textOf(html) };
  }

  let origin = site.url;
  const post = (address: string, fields = {}, sent: object = { origin }) =>
    open(address, {
      method: "POST",
      body: `${new URLSearchParams(fields)}`,
      headers: { "content-type": "application/x-www-form-urlencoded", ...sent },
    });

  function press(page: { html: string }, label: string, typed = {}) {
    const { action, fields } = buttonOf(page, label);
    return post(action, { ...fields, ...typed });
  }

  return {
    cookies,
    open,
    post,
    press,
    /** With a one-time link for the client's key. Gives the page that it lands on. */
    async signIn(client: { createConsoleLink(): Promise<{ url: string }> }) {
      const { url } = await client.createConsoleLink();
      origin = new URL(url).origin;
      return press(await open(url), "Sign in");
    },
    /** Opens an approval's `url` and answers it. Gives the page that follows. */
    async review(url: string, label: "Approve" | "Deny" = "Approve", reason = "") {
      return press(await open(url), label, { reason });
    },
  };
}

/** Someone who is signed in with the client's key. */
export async function signedIn(site: Site, client) {
  const person = visitor(site);
  const { status, text } = await person.signIn(client);
  if (status !== 200) throw new Error(`Could not sign in: ${text}`);
  return person;
}
