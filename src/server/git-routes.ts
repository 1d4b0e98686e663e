/** The git broker: git's smart HTTP protocol at /git/OWNER/NAME.git, for agents' keys. */
import * as v from "valibot";
import type { Capacity } from "../doors/git/capacity.ts";
import { serveBatch } from "../doors/git/lfs/batch.ts";
import { type ObjectAddress, serveDownload, serveUpload } from "../doors/git/lfs/transfer.ts";
import { servePush } from "../doors/git/push.ts";
import { listRefs, serveFetch } from "../doors/git/read.ts";
import {
  type Explanation,
  explanationOf,
  refuseOverHttp,
  rejection,
} from "../doors/git/rejection.ts";
import type { GitRequest } from "../doors/git/request.ts";
import { type GitService, mediaType } from "../doors/git/upstream.ts";
import { openRepository } from "../gateway/resources/repositories.ts";
import { ApiError } from "../wire/api-error.ts";
import { RepositoryName } from "../wire/repositories.ts";
import type { Authenticator } from "./authenticator.ts";
import type { App, RequestContext } from "./context.ts";
import type { ServerOptions } from "./options.ts";

const BASE = "/git/:owner/:name";

function repositoryOf({ req }: RequestContext): string {
  const named = { owner: req.param("owner"), name: req.param("name")?.replace(/\.git$/, "") };
  const { success, output } = v.safeParse(RepositoryName, named);
  if (success) return `${output.owner}/${output.name}`;
  throw new ApiError("REPOSITORY_NOT_FOUND", "A repository's URL ends in /git/OWNER/NAME.git");
}

function objectOf({ req }: RequestContext): ObjectAddress {
  return { oid: req.param("oid"), size: req.param("size"), ref: req.query("ref") };
}

/** No web page can send this type to another origin, so a browser's saved password is no use. */
function checkBody({ headers }: Request, service: GitService): void {
  const type = mediaType(service, "request");
  if (headers.get("content-type") !== type) {
    throw rejection("INVALID_CONTENT_TYPE", 415, `Send Content-Type: ${type}`);
  }
  const encoding = headers.get("content-encoding");
  if (encoding === null || (service === "git-upload-pack" && encoding === "gzip")) return;
  throw rejection(
    "ENCODING_UNSUPPORTED",
    415,
    "Only a fetch may be compressed, and only with gzip.",
  );
}

export function mountBroker(
  app: App,
  options: ServerOptions,
  authenticate: Authenticator,
  capacity: Capacity,
): void {
  const handle = (serve: (git: GitRequest, context: RequestContext) => Promise<Response>) => {
    return async (context: RequestContext): Promise<Response> => {
      const request = context.req.raw;
      const explain = (thrown: unknown): Explanation => {
        const explanation = explanationOf(thrown, (cause) => options.logError(BASE, cause));
        context.set("code", explanation.code);
        return explanation;
      };
      try {
        // Opening the repository checks the key again, before anything is given away.
        const call = await authenticate(context, "git", "recall");
        const { caller } = call;
        const repository = await openRepository(call, repositoryOf(context));
        if (caller.agent_id === null) {
          const message = `This key's role is ${caller.role}, and git needs an agent's key.`;
          throw new ApiError("FORBIDDEN", message);
        }
        const agentId = caller.agent_id;
        return await serve({ request, call, agentId, repository, capacity, explain }, context);
      } catch (error) {
        return refuseOverHttp(explain(error), context.req.path.endsWith("/info/refs"));
      }
    };
  };

  app.get(
    `${BASE}/info/refs`,
    handle((git, { req }) => listRefs(git, req.query("service"))),
  );
  const services = [
    ["git-upload-pack", serveFetch],
    ["git-receive-pack", servePush],
  ] as const;
  for (const [service, serve] of services) {
    app.post(
      `${BASE}/${service}`,
      handle((git) => {
        checkBody(git.request, service);
        return serve(git);
      }),
    );
  }
  app.post(`${BASE}/info/lfs/objects/batch`, handle(serveBatch));
  const object = `${BASE}/info/lfs/objects/:oid/:size`;
  app.get(
    object,
    handle((git, context) => serveDownload(git, objectOf(context))),
  );
  app.put(
    object,
    handle((git, context) => serveUpload(git, objectOf(context))),
  );
  // Git LFS shows this message, and on a 501 it neither retries nor asks for a password.
  app.all(`${BASE}/info/lfs/*`, () => {
    const message = "Gatehouse's git broker carries the files of Git LFS, but not its locks.";
    return refuseOverHttp({ code: "LFS_UNSUPPORTED", status: 501, lines: [message] }, false);
  });
}
