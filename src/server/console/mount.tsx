/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** The console's routes, and the checks that stand before each. */
import type { Gateway } from "../../gateway/gateway.ts";
import { getFreeze } from "../../gateway/tenants/freeze.ts";
import { tenantName } from "../../gateway/tenants/overview.ts";
import { ApiError } from "../../wire/api-error.ts";
import type { RouteName } from "../../wire/routes.ts";
import type { App, RequestContext } from "../context.ts";
import { showActivity } from "./activity.tsx";
import { showDelegation, showDelegations, submitRevocation } from "./delegations.tsx";
import { rememberTenant, showEntrance } from "./entrance.tsx";
import { saveProof, showEntry } from "./entry.tsx";
import { showFreeze, submitFreeze } from "./freeze.tsx";
import {
  checkOrigin,
  isRefusal,
  type PageRequest,
  pageOf,
  redirect,
  respond,
  typedReason,
} from "./http.ts";
import { showIfEnforced } from "./if-enforced.tsx";
import { Page, Plain } from "./layout.tsx";
import { Kept, Notice, Pager } from "./parts.tsx";
import { showQueue } from "./queue.tsx";
import { showReview, submitReview } from "./review.tsx";
import type { SignInSettings } from "./settings.ts";
import { showSetup } from "./setup.tsx";
import * as signing from "./sign-in.tsx";
import { homeOf, identify, may, type SignedIn, tenantIdOf } from "./signed-in.ts";
import { showSpend } from "./spend.tsx";
import { ofKnownAgent } from "./unknown-agent.tsx";
import { showVerify, submitVerify } from "./verify.tsx";

type At = `${"GET" | "POST"} /${string}`;
type Handler<From> = (from: From) => Promise<Response> | Response;

const FOR_ANYONE: Record<At, Handler<PageRequest>> = {
  "GET /": ({ context }) => redirect(context, "/console"),
  "GET /console": showEntrance,
  "GET /console/": showEntrance,
  "GET /console/verify": showVerify,
  "POST /console/verify": submitVerify,
  "GET /console/callback": signing.returnFromProvider,
  "GET /console/:tenant/sign-in": signing.leaveForProvider,
  "GET /console/:tenant/link": signing.showLink,
  "POST /console/:tenant/link": signing.spendLink,
  "GET /console/:tenant/approvals/:id/approve": backToPage,
  "GET /console/:tenant/approvals/:id/deny": backToPage,
  "GET /console/:tenant/delegations/:id/revoke": backToPage,
  "GET /console/:tenant/unfreeze": backToPage,
  "GET /console/:tenant/sign-out": backToPage,
};

/** Each is open to the roles of the API route that is named beside it. */
const FOR_MEMBERS: Record<At, [RouteName, Handler<SignedIn>]> = {
  "GET /console/:tenant": ["listApprovals", ofKnownAgent(showQueue)],
  "GET /console/:tenant/": ["listApprovals", ofKnownAgent(showQueue)],
  "GET /console/:tenant/approvals/:id": ["getApproval", showReview],
  "POST /console/:tenant/approvals/:id/approve": ["approve", (it) => submitReview(it, "approve")],
  "POST /console/:tenant/approvals/:id/deny": ["deny", (it) => submitReview(it, "deny")],
  "GET /console/:tenant/activity": ["entries", ofKnownAgent(showActivity)],
  "GET /console/:tenant/if-enforced": ["entries", ofKnownAgent(showIfEnforced)],
  "GET /console/:tenant/entries/:id": ["proof", showEntry],
  "GET /console/:tenant/entries/:id/proof": ["proof", saveProof],
  "GET /console/:tenant/delegations": ["listDelegations", ofKnownAgent(showDelegations)],
  "GET /console/:tenant/delegations/:id": ["listDelegations", showDelegation],
  "POST /console/:tenant/delegations/:id/revoke": ["revoke", submitRevocation],
  "GET /console/:tenant/spend": ["spend", ofKnownAgent(showSpend)],
  "GET /console/:tenant/setup": ["listKeys", showSetup],
  "GET /console/:tenant/freeze": ["freeze", showFreeze],
  "POST /console/:tenant/freeze": ["freeze", (it) => submitFreeze(it, "freeze")],
  "POST /console/:tenant/unfreeze": ["unfreeze", (it) => submitFreeze(it, "unfreeze")],
  "POST /console/:tenant/sign-out": ["whoami", signing.signOut],
};

const TITLES: Record<number, string> = {
  400: "Check the input",
  403: "Not allowed",
  404: "Not found",
};
const titleOf = ({ status }: ApiError): string => TITLES[status] ?? "That did not work";

/** A refused form leaves its own address in the browser. Opening that leads to the form's page. */
function backToPage(request: PageRequest): Response {
  const { context } = request;
  return redirect(
    context,
    signing.ownPath(tenantIdOf(request), context.req.path.replace(/\/[^/]*$/, "")),
  );
}

async function forMember(
  request: PageRequest,
  route: RouteName,
  handle: Handler<SignedIn>,
): Promise<Response> {
  const { context, gateway } = request;
  const tenantId = tenantIdOf(request);
  if (context.req.method === "POST") checkOrigin(request);
  let signedIn: SignedIn | undefined;
  try {
    const visitor = await identify(request, tenantId);
    if (!visitor) return signing.askToSignIn(request, tenantId);
    const { caller, ...sessionFields } = visitor;
    context.set("caller", caller);
    rememberTenant(request, tenantId);
    const call = { ...gateway, caller };
    const [name, freeze] = await Promise.all([tenantName(call), getFreeze(call)]);
    signedIn = {
      ...request,
      call,
      ...sessionFields,
      home: homeOf(tenantId),
      tenantName: name,
      freeze,
    };
    if (may(signedIn, route)) return await handle(signedIn);
    throw new ApiError("FORBIDDEN", `The role ${caller.role} cannot do this. Ask an admin.`);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    context.set("code", error.code);
    if (!signedIn) return signing.askToSignIn(request, tenantId, error);
    const view = (
      <Page signedIn={signedIn} title={titleOf(error)}>
        <Notice tone="bad">{error.message}</Notice>
        <Kept text={await typedReason(request)} />
        <Pager
          links={{
            "Load the page again":
              context.req.method === "POST" && signing.ownPath(tenantId, pageOf(request)),
          }}
        />
      </Page>
    );
    return respond(context, view, error.status);
  }
}

export function mountConsole(app: App, gateway: Gateway, signIn: SignInSettings): void {
  const mount = (at: string, handle: Handler<PageRequest>): void => {
    const [method = "", path = ""] = at.split(" ");
    app.on(method, path, (context) => handle({ context, gateway, signIn }));
  };
  for (const [at, handle] of Object.entries(FOR_ANYONE)) mount(at, handle);
  for (const [at, [route, handle]] of Object.entries(FOR_MEMBERS)) {
    mount(at, (request) => forMember(request, route, handle));
  }
}

export function isForConsole({ req }: RequestContext): boolean {
  return /^\/console(\/|$)/.test(req.path);
}

/** A failure that no page took care of. */
export function showFailure(context: RequestContext, error: ApiError): Response {
  const { retry } = error.details;
  const view = (
    <Plain title={titleOf(error)}>
      <Notice tone="bad">{error.message}</Notice>
      {typeof retry === "string" ? (
        <a class="button primary wide" href={retry}>
          Try again
        </a>
      ) : (
        <a class="button wide" href="/console">
          Go to the console
        </a>
      )}
    </Plain>
  );
  return respond(context, view, error.status);
}
