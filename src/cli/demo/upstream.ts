/** The demo's git host: git's own programs behind the smart HTTP protocol, on loopback. */
import { section } from "../../git/pkt-line.ts";
import type { Sandbox } from "./sandbox.ts";

const ROUTE = /^\/app\.git\/(info\/refs\?service=)?git-(upload-pack|receive-pack)$/;

/** Serves the bare repository at `path` to whoever has `token`, and so to the broker alone. */
export function serveRepository(sandbox: Sandbox, path: string, token: string): Bun.Server<never> {
  const authorization = `Basic ${btoa(`x-access-token:${token}`)}`;
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    development: false,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      const [, isListing, service] = ROUTE.exec(pathname + search) ?? [];
      if (!service) return new Response(null, { status: 404 });
      if (request.headers.get("authorization") !== authorization) {
        return new Response(null, { status: 401 });
      }
      const flags = isListing ? ["--stateless-rpc", "--advertise-refs"] : ["--stateless-rpc"];
      const git = sandbox.start(["git", service, ...flags, path], {
        env: { GIT_PROTOCOL: request.headers.get("git-protocol") ?? "" },
        input: await request.blob(),
      });
      const head = isListing ? section([`# service=git-${service}`]).toString() : "";
      const type = `application/x-git-${service}-${isListing ? "advertisement" : "result"}`;
      const body = new Blob([head, await new Response(git.stdout).arrayBuffer()]);
      return new Response(body, { headers: { "content-type": type } });
    },
  });
}
