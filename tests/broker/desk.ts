/** An agent with a clone, a broker, and real `git http-backend` behind it. */
import { Hono } from "hono";
import { Capacity } from "../../src/doors/git/capacity.ts";
import { SERVER } from "../../src/doors/git/limits.ts";
import { writePush } from "../../src/git/push.ts";
import { createAuthenticator } from "../../src/server/authenticator.ts";
import { mountBroker } from "../../src/server/git-routes.ts";
import { Metrics } from "../../src/server/metrics.ts";
import { Shares } from "../../src/server/shares.ts";
import { commit, pushOf } from "../git/builders.ts";
import { startGateway } from "../support/gateway.ts";
import { GIT_ENV, git, tryGit } from "../support/git-upstream.ts";
import { scratch } from "../support/scratch.ts";
import { launch, until } from "../support/serve.ts";
import { newTenant } from "../support/tenant.ts";

export const TOKEN = "upstream-s3cret-token";
export const MAIN = "refs/heads/main";
export const WORKFLOW = ".github/workflows/ci.yml";
export const APP = { owner: "acme", name: "app" };

export const RULES = [
  { id: "read", effect: "allow", action: "git.read" },
  { id: "own", effect: "allow", action: "git.push", ref: ["refs/heads/agent/*", "refs/tags/*"] },
  { id: "main", effect: "approval", action: "git.push", ref: MAIN },
  { id: "protected", effect: "deny", action: "git.push", paths: "protected" },
];

const listen = (app) =>
  Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 60, fetch: app.fetch });

/** A gateway in this process, which git can reach. */
export async function startBroker(hosts: string[]) {
  const site = await startGateway({ environment: { GATEHOUSE_ALLOW_HOSTS: hosts.join() } });
  const server = listen(site.app);
  site.gateway.url = server.url.origin;
  /** Another broker for the same tenants, with other limits. */
  function limited(limits) {
    const app = new Hono();
    const authenticate = createAuthenticator(
      site.gateway,
      new Metrics(),
      new Shares(300, Date.now),
    );
    mountBroker(
      app,
      { logError: console.error },
      authenticate,
      new Capacity({ ...SERVER, ...limits }),
    );
    return listen(app);
  }
  return { ...site, url: server.url.origin, limited, stop: () => server.stop(true) };
}

export async function openDesk(site, upstream, options = {}) {
  const { rules = RULES, mode, settings, isEmpty, format = "sha1" } = options;
  const [tenant, remote] = await Promise.all([
    newTenant(site, mode),
    upstream.create(undefined, { format }),
  ]);
  const { admin } = tenant;
  const configure = (more = {}) =>
    admin.setRepository({ ...APP, upstream: remote.url, credential: TOKEN, ...more });
  const scope = "git:read:acme:app,git:push:acme:app";
  const [agent, reviewer, delegation] = await Promise.all([
    tenant.withRole("agent"),
    tenant.withRole("reviewer", { name: "rita" }),
    tenant.grant("root", "a", { scope, human: "owner@example.com" }),
    admin.setPolicy({ rules }),
    configure(settings),
  ]);
  const key = agent.key.api_key;
  const urlAt = (origin, password = key) =>
    `${origin.replace("//", `//agent:${password}@`)}/git/acme/app.git`;
  const url = urlAt(site.url);

  const work = scratch();
  await git(work, "init", "--template=", "-b", "main", `--object-format=${format}`);
  await git(work, "remote", "add", "origin", url);
  const direct = (...args) => git(work, "push", remote.path, ...args);
  const first = isEmpty
    ? null
    : await commit(work, "first", { "a.txt": "one\n", [WORKFLOW]: "ci" });
  if (first) await direct("main");

  const post = (body, headers = {}, origin = site.url) =>
    fetch(`${origin}/git/acme/app.git/git-receive-pack`, {
      method: "POST",
      body,
      headers: {
        authorization: `Basic ${btoa(`agent:${key}`)}`,
        "content-type": "application/x-git-receive-pack-request",
        ...headers,
      },
    });
  return {
    ...tenant,
    ...{
      remote,
      work,
      first,
      agent,
      key,
      reviewer,
      delegation,
      url,
      urlAt,
      configure,
      direct,
      post,
    },
    commit: (subject, files = {}) => commit(work, subject, files),
    push: (...args) => tryGit(work, ["push", "origin", ...args]),
    /** What a push with this pack is told, as git would never send it. */
    send: async (commands, pack) => (await post(writePush(pushOf(commands, pack)))).text(),
    tip: (ref = MAIN) => git(remote.path, "for-each-ref", "--format=%(objectname)", ref),
    /** How many pushes have reached upstream. */
    forwarded: () =>
      upstream.requests.filter(({ path }) => `${remote.url}/git-receive-pack`.endsWith(path))
        .length,
    held: (...args) => holding(["git", "push", ...args], work),
    async clone(...flags) {
      const path = scratch();
      await git(path, "clone", ...flags, url, ".");
      return path;
    },
  };
}

/** A command that has printed its link and is waiting. */
export async function holding(command, cwd, env = {}) {
  const run = launch(command, { ...GIT_ENV, ...env }, cwd);
  await until(() => run.output.stderr.includes("Waiting") || run.child.exitCode !== null);
  if (run.child.exitCode !== null) throw new Error(`It was not held: ${run.output.stderr}`);
  const done = async () => {
    await run.child.exited;
    return { code: await run.stop(), stderr: run.output.stderr };
  };
  return { ...run, id: approvalIn(run.output.stderr), done };
}

export const approvalIn = (text) => /approvals\/([\da-f-]{36})/.exec(text)?.[1];

/** Git leaves the connection to a child, so the child is what must end. */
export async function hangUp({ child, done }) {
  const childrenOf = (pid) =>
    Bun.spawnSync(["pgrep", "-P", `${pid}`])
      .stdout.toString()
      .split("\n")
      .filter(Boolean);
  const family = (pid) => [pid, ...childrenOf(pid).flatMap(family)];
  for (const pid of family(child.pid)) process.kill(Number(pid), "SIGKILL");
  await done();
}

/** Without side-band, as a program other than git might send it. */
export function plainPush(commands, pack) {
  const text = writePush(pushOf(commands, pack)).toString("latin1");
  return Buffer.from(text.replace("side-band-64k", "agent=program"), "latin1");
}
