/** Real `git http-backend` on loopback, and real git to drive it, free of the developer's settings. */
import { join } from "node:path";
import { scratch } from "./scratch.ts";

export const GIT_ENV = {
  PATH: process.env.PATH ?? "",
  HOME: scratch(),
  LC_ALL: "C",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_AUTHOR_NAME: "Author",
  GIT_AUTHOR_EMAIL: "author@example.com",
  GIT_COMMITTER_NAME: "Committer",
  GIT_COMMITTER_EMAIL: "committer@example.com",
};

/** Never blocks, since the server that git is talking to may live in this process. */
export async function tryGit(cwd: string, args: string[], input?: string | Uint8Array) {
  const stdin = input === undefined ? "ignore" : Buffer.from(input);
  const child = Bun.spawn(["git", ...args], { cwd, env: GIT_ENV, stdin, stderr: "pipe" });
  const [bytes, stderr, code] = await Promise.all([
    new Response(child.stdout).arrayBuffer().then((buffer) => Buffer.from(buffer)),
    new Response(child.stderr).text(),
    child.exited,
  ]);
  return { code, bytes, stdout: bytes.toString(), stderr };
}

/** Git's trimmed output. Throws if it fails. */
export async function git(cwd: string, ...args: string[]) {
  const { code, stdout, stderr } = await tryGit(cwd, args);
  if (code !== 0) throw new Error(`git ${args.join(" ")} exited with ${code}: ${stderr}`);
  return stdout.trim();
}

export type GitUpstream = ReturnType<typeof startGitUpstream>;

/** With `token`, every request needs it, as a Basic password or a Bearer token. */
export function startGitUpstream({ token }: { token?: string } = {}) {
  const root = scratch();
  const requests: { method: string; path: string; headers: Headers }[] = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    maxRequestBodySize: Number.MAX_SAFE_INTEGER,
    fetch(request) {
      const url = new URL(request.url);
      const { method, headers } = request;
      requests.push({ method, path: url.pathname + url.search, headers: new Headers(headers) });
      if (token === undefined || tokenOf(headers) === token) return backend(root, url, request);
      const challenge = { "WWW-Authenticate": 'Basic realm="upstream"' };
      return new Response("Wrong token\n", { status: 401, headers: challenge });
    },
  });
  return {
    /** As `GATEHOUSE_ALLOW_HOSTS` names it. */
    host: server.url.host,
    /** Every request so far, refused ones included. */
    requests,
    stop: () => server.stop(true),
    /** An empty bare repository, whose default branch is main. */
    async create(name = crypto.randomUUID(), { format = "sha1", filter = true } = {}) {
      const path = join(root, `${name}.git`);
      const flags = ["--bare", "--template=", "--initial-branch=main", `--object-format=${format}`];
      await git(root, "init", ...flags, path);
      await git(path, "config", "uploadpack.allowFilter", String(filter));
      await git(path, "config", "receive.advertisePushOptions", "true");
      return { path, url: `${server.url.origin}/${name}.git` };
    },
  };
}

function tokenOf(headers: Headers) {
  const [scheme, value = ""] = (headers.get("authorization") ?? "").split(" ");
  if (scheme !== "Basic") return scheme === "Bearer" ? value : null;
  const pair = Buffer.from(value, "base64").toString();
  return pair.slice(pair.indexOf(":") + 1);
}

/** Runs the CGI program, streaming both ways. */
async function backend(root: string, url: URL, request: Request) {
  const child = Bun.spawn(["git", "http-backend"], {
    stdin: request.body ?? "ignore",
    stderr: "ignore",
    env: {
      ...GIT_ENV,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "pusher",
      REQUEST_METHOD: request.method,
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers.get("content-type") ?? "",
      HTTP_CONTENT_ENCODING: request.headers.get("content-encoding") ?? "",
      HTTP_GIT_PROTOCOL: request.headers.get("git-protocol") ?? "",
    },
  });
  const output = child.stdout.getReader();
  let start = Buffer.alloc(0);
  while (!start.includes("\r\n\r\n")) {
    const { value } = await output.read();
    if (!value) return new Response("git http-backend gave no answer\n", { status: 500 });
    start = Buffer.concat([start, value]);
  }
  const end = start.indexOf("\r\n\r\n");
  const headers = new Headers();
  for (const line of start.toString("latin1", 0, end).split("\r\n")) {
    headers.append(line.slice(0, line.indexOf(":")), line.slice(line.indexOf(":") + 1));
  }
  const status = Number.parseInt(headers.get("status") ?? "200", 10);
  headers.delete("status");
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(start.subarray(end + 4)),
    async pull(controller) {
      const { value } = await output.read();
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel: () => child.kill(),
  });
  return new Response(body, { status, headers });
}
