/** Single sign-on where fetch and cryptography are not Bun's. A cookie jar stands for the browser. */
import { expect, test } from "bun:test";
import { refundDesk } from "../support/approvals.ts";
import { visitor } from "../support/console.ts";
import { startProvider } from "../support/provider.ts";
import { onDeno, onWorkerd } from "../support/runtimes.ts";

/** Follows the provider's redirects and fills in its forms. Gives the address that it sends back to. */
async function passProvider(issuer: string, start: string, login: string) {
  const jar = visitor({ url: issuer });
  let next = start;
  while (next.startsWith(issuer)) {
    let page = await jar.open(next);
    while (page.status === 200) {
      const [, prompt] = /name="prompt" value="(\w+)"/.exec(page.html);
      page = await jar.post(page.path, { prompt, login, password: "any" });
    }
    next = page.headers.get("location");
  }
  return next;
}

test.each([
  ["Deno", onDeno],
  ["the Worker", onWorkerd],
])("on %s, a member signs in and approves, and the code works once", async (_, start) => {
  using provider = await startProvider({ conformIdTokenClaims: start === onDeno });
  await using site = await start(provider.environment);
  const desk = await refundDesk(site, { approvals: 1, reviewerSources: ["oidc"] });
  const url = new URL((await desk.refund()).approval.url);
  provider.allow(`${url.origin}/console/callback`);

  const person = visitor(site);
  const { headers } = await person.open(`/console/${desk.tenant_id}/sign-in?next=${url.pathname}`);
  const copy = visitor(site, { cookies: new Map(person.cookies) });
  const callback = await passProvider(provider.issuer, headers.get("location"), "one@example.com");
  expect((await visitor(site).open(callback)).status).toBe(403);
  await person.press(await person.open(callback), "Approve");
  expect((await desk.refund()).approval.approved_by).toEqual(["oidc:one@example.com"]);
  expect((await copy.open(callback)).status).toBe(502);
});
