import type { Context, Hono } from "hono";
import type { Caller } from "../gateway/caller.ts";

interface Environment {
  /** What the request log adds to a request's line. */
  Variables: { caller?: Pick<Caller, "tenant_id" | "id">; code?: string };
}

export type App = Hono<Environment>;
export type RequestContext = Context<Environment>;
