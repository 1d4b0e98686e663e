import { afterAll, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import * as oauth from "oauth4webapi";
import { fitsClaims } from "../../src/gateway/tenants/identities.ts";
import { claimsOf } from "../../src/proof/jws.ts";
import { listeningGateway } from "../services/desk.ts";
import { exchangeOf, JOB, startIssuer } from "../support/issuer.ts";
import { holds } from "../support/property.ts";
import { scratch } from "../support/scratch.ts";
import { gatehouse } from "../support/serve.ts";
import { clientOf, newTenant, READ, refusal, times } from "../support/tenant.ts";

const site = await listeningGateway();
const issuer = await startIssuer({ clock: site.clock });
afterAll(() => {
  for (const server of [site, issuer]) server[Symbol.dispose]();
});

async function trusting(identities = [{}], { identity, sign } = issuer) {
  const tenant = await newTenant(site);
  const aud = tenant.tenant_id;
  await tenant.grant("root", "a");
  const trust = (all) =>
    tenant.admin.setSettings({ identities: all.map((it) => ({ ...identity, ...it })) });
  await trust(identities);
  const send = (token, more) =>
    clientOf(site).exchangeToken({ ...exchangeOf(token, aud), ...more });
  const token = (claims, key) => sign({ aud, ...claims }, key);
  const exchange = async (claims, more) => send(await token(claims), more);
  return { ...tenant, trust, send, token, exchange };
}

test("a standard OAuth client gets a ten-minute key, whose receipts name the workload", async () => {
  const tenant = await trusting();
  const server = { issuer: site.url, token_endpoint: `${site.url}/api/v1/token` };
  const client = { client_id: "any" };
  const { grant_type, ...form } = exchangeOf(await tenant.token(), tenant.tenant_id);
  const ask = async (grant = grant_type, more = {}) => {
    const options = { [oauth.allowInsecureRequests]: true };
    const sent = [server, client, oauth.None(), grant, { ...form, ...more }, options];
    const response = await oauth.genericTokenEndpointRequest(...sent);
    return oauth.processGenericTokenEndpointResponse(server, client, response).catch((e) => e);
  };
  expect((await ask("password")).error).toBe("unsupported_grant_type");
  expect((await ask(grant_type, { scope: "notes" })).error).toBe("invalid_scope");
  const issued = await ask();
  expect(issued).toMatchObject({ expires_in: 600, agent_id: "a", token_type: "bearer" });
  expect(await ask()).toMatchObject({ status: 400, error: "invalid_request" });

  const job = clientOf(site, issued.access_token);
  const workload = { identity: "deploys", issuer: issuer.url, subject: JOB.sub };
  expect(claimsOf((await job.evaluate(READ)).receipt)).toMatchObject({
    code: "PERMITTED",
    workload,
  });
  expect((await refusal(job.evaluate({ ...READ, agent_id: "b" }))).status).toBe(403);
  const entries = await tenant.entries();
  expect(entries.at(-2)).toMatchObject({
    kind: "key.exchanged",
    workload,
    token_claims: { run_id: "7" },
  });
  expect(JSON.stringify(entries)).not.toContain(form.subject_token.split(".")[2]);
  expect((await tenant.admin.listKeys()).total).toBe(2);

  site.clock.now += 600_000;
  expect((await refusal(job.evaluate(READ))).status).toBe(401);
  expect((await tenant.admin.listKeys()).total).toBe(1);
});

test("a token is exchanged once, however many ask at once", async () => {
  const tenant = await trusting();
  const token = await tenant.token();
  const ends = await times(5, () =>
    tenant.send(token).then(
      () => "key",
      ({ code }) => code,
    ),
  );
  expect(ends.sort()).toEqual([...Array(4).fill("TOKEN_USED"), "key"]);
});

test("a token that is not exactly what the identity asks for gets no key, and writes nothing", async () => {
  const tenant = await trusting();
  const before = await tenant.exported();
  const now = Math.floor(site.clock.now / 1000);
  const claims = { ...JOB, iss: issuer.url, aud: tenant.tenant_id, exp: now + 99 };
  using stranger = await startIssuer();
  const tokens = [
    ...[
      { repository: "acme/app2" },
      { repository: undefined },
      { aud: "other" },
      { aud: undefined },
      { exp: now - 61 },
      { exp: undefined },
      { nbf: now + 600 },
      { sub: undefined },
    ].map((changed) => tenant.token(changed)),
    tenant.token({}, (await generateKeyPair("RS256")).privateKey),
    stranger.sign({ aud: tenant.tenant_id }),
    new UnsecuredJWT(claims).encode(),
    new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(new Uint8Array(32)),
    "not a token",
  ];
  for (const token of tokens)
    expect((await refusal(tenant.send(await token))).code).toBe("TOKEN_REFUSED");
  const elsewhere = await trusting();
  expect((await refusal(elsewhere.send(await tenant.token()))).code).toBe("TOKEN_REFUSED");
  expect([await tenant.exported(), stranger.seen]).toEqual([before, []]);
});

const GITHUB = "https://token.actions.githubusercontent.com";
test.each([
  [{ claims: undefined }, "is required"],
  [{ claims: {} }, "which workloads"],
  [{ claims: { aud: "x" } }, "which workloads"],
  [{ claims: { sub: "x", constructor: "x" } }, "constructor"],
  [{ claims: { sub: [] } }, "empty"],
  [{ claims: { sub: "*" } }, "may use *"],
  [{ claims: { repository: "acme*" } }, "may use *"],
  [{ issuer: GITHUB, claims: { ref: "refs/heads/main" } }, "signs for anyone"],
  [{ issuer: GITHUB, claims: { sub: "repo:*" } }, "signs for anyone"],
  [{ issuer: "https://issuer.example.com" }, "GATEHOUSE_ALLOW_HOSTS"],
])("the identity %j is refused", async (changed, words) => {
  await expect(trusting([changed])).rejects.toThrow(words);
});

test("a claim's value fits only itself, or a pattern that it starts with", () => {
  const fits = (pattern, value) => fitsClaims({ claims: { sub: pattern } }, { sub: value });
  const name = fc.stringMatching(/^[ab/]{1,4}$/);
  holds(
    fc.property(name, name, (one, other) => {
      expect(fits(one, other)).toBe(one === other);
      expect(fits(`${one}/*`, other)).toBe(other.startsWith(`${one}/`));
      expect(fits(one, { [other]: one })).toBe(false);
    }),
  );
});

test("changing an identity ends its keys and their permits, and no other's", async () => {
  const second = { name: "tests", agent: "b", claims: { sub: "repo:acme/*" } };
  const tenant = await trusting([{}, second]);
  await expect(tenant.exchange()).rejects.toThrow("agent_id");
  const [a, b] = await times(2, async (at) =>
    clientOf(site, (await tenant.exchange({}, { agent_id: "ab"[at] })).access_token),
  );
  const { evaluation_id } = await a.evaluate(READ);
  await tenant.trust([{ claims: { repository: "acme/other" } }, { ...second, ttl_seconds: 60 }]);
  expect((await refusal(a.evaluate(READ))).status).toBe(401);
  expect((await refusal(tenant.admin.redeem({ ...READ, evaluation_id }))).code).toBe(
    "PERMIT_WITHDRAWN",
  );
  expect((await b.whoami()).revoked_at).toBeNull();

  await tenant.admin.freeze();
  expect((await refusal(tenant.exchange())).code).toBe("FROZEN");
});

test.each([
  [{ issuer: "http://127.0.0.1:1" }, "ISSUER_FAILED"],
  [{ jwks_uri: "https://keys.example.com" }, "HOST_NOT_ALLOWED"],
])(
  "an issuer whose discovery says %j gives no key, and is not asked at each try",
  async (says, code) => {
    using odd = await startIssuer({ clock: site.clock });
    Object.assign(odd.discovery, says);
    const tenant = await trusting([{}], odd);
    for (const _ of [1, 2]) expect((await refusal(tenant.exchange())).code).toBe(code);
    expect(odd.seen.length).toBe(1);
  },
);

async function ciJob(variablesOf) {
  const tenant = await trusting();
  const home = scratch();
  const own = { GATEHOUSE_URL: site.url, GATEHOUSE_TENANT: tenant.tenant_id, GATEHOUSE_HOME: home };
  const env = { ...own, ...(await variablesOf(tenant)) };
  const act = () => gatehouse(["evaluate", "--action", "read:note", "--scope", "notes"], { env });
  const keys = async () => (await tenant.admin.listKeys()).total - 1;
  const kept = () => join(home, "workload-keys", readdirSync(join(home, "workload-keys"))[0]);
  const expire = () =>
    writeFileSync(kept(), readFileSync(kept(), "utf8").replace(/"ends":\d+/, '"ends":1'));
  return { env, act, keys, kept, expire };
}

test("in GitHub Actions the command line gets its own key, keeps it, and renews it", async () => {
  const job = await ciJob(() => issuer.actions);
  expect([(await job.act()).code, (await job.act()).code, await job.keys()]).toEqual([0, 0, 1]);
  expect(statSync(job.kept()).mode & 0o777).toBe(0o600);
  job.expire();
  expect([(await job.act()).code, await job.keys()]).toEqual([0, 2]);
});

test("in GitLab CI the job's one token serves all its commands, until the key ends", async () => {
  const job = await ciJob(async ({ token }) => ({ GATEHOUSE_ID_TOKEN: await token() }));
  expect((await times(3, job.act)).map(({ code }) => code)).toEqual([0, 0, 0]);
  const { stdout } = await gatehouse(["token"], job);
  expect([(await clientOf(site, stdout).whoami()).agent_id, await job.keys()]).toEqual(["a", 1]);
  job.expire();
  expect((await job.act()).stderr).toContain("Raise ttl_seconds");
});

test("a job with no token is told how to get one", async () => {
  const job = await ciJob(() => ({ ACTIONS_ID_TOKEN_REQUEST_URL: "" }));
  expect(await job.act()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("id-token: write"),
  });
});

test("the doctor tries the key that a job gets, and does not call it missing", async () => {
  const job = await ciJob(() => issuer.actions);
  const { stdout } = await gatehouse(["doctor", "--json"], {
    env: { ...job.env, HOME: scratch() },
  });
  const { detail } = JSON.parse(stdout).checks.find(({ check }) => check === "key");
  expect([detail.includes("is not set"), await job.keys()]).toEqual([false, 1]);
});
