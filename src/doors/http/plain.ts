/** A call to any HTTP API, as an action: `http:NAME:METHOD` on its path. */
import { sha256Hex } from "../../proof/bytes.ts";
import { digest } from "../../proof/canonical.ts";
import { ApiError } from "../../wire/api-error.ts";
import { isObject } from "../../wire/json.ts";
import { LIMITS } from "../../wire/limits.ts";
import type { Findings } from "../git/findings.ts";
import { hasMethodField, readForRules, textOf } from "./body.ts";
import type { Plan, ServiceRequest } from "./call.ts";
import { readFields } from "./path.ts";

/** Fields by which Rails, Laravel, Google's APIs and others replace a request's method. */
const METHOD_FIELD = /^\s*([_. ]method|\$httpmethod|(x-)?http[-_]method([-_]override)?)(\[|$)/i;

function namesMethod(fields: unknown): boolean {
  return isObject(fields) && Object.keys(fields).some((name) => METHOD_FIELD.test(name));
}

/** Reviewers see the very bytes that their approval binds. */
export function describeRequest(
  { service, method, path, query, body }: ServiceRequest,
  longestBody = LIMITS.exhibitBytes / 4,
): Findings {
  const summary = [`${method} ${service.upstream}${path.encoded}${query && `?${query}`}`];
  if (body.length === 0) return { summary, sections: [] };
  const text = body.length <= longestBody ? textOf(body) : undefined;
  if (text !== undefined) return { summary, sections: [{ title: "Body", text }] };
  const unseen = `Its body of ${body.length} bytes is too long to show as sent, or is not text.`;
  return { summary: [...summary, unseen], sections: [] };
}

/** An approval binds this through the arguments, and so serves no other bytes and no other upstream. */
export function digestOf({ service, query, headers, body }: ServiceRequest): string {
  return digest([service.upstream, query, headers.get("content-type"), sha256Hex(body)]);
}

export function planPlainCall(request: ServiceRequest): Plan {
  const { service, method, path, headers } = request;
  const [query, body] = [readFields(request.query), readForRules(request.body, headers)];
  if (!query) {
    throw new ApiError(
      "PATH_AMBIGUOUS",
      "The query holds a % that does not encode UTF-8. Write it as %25.",
    );
  }
  // A body that rules cannot read is searched as text, since upstream may read it all the same.
  const hidesMethod = body.doubt && hasMethodField(request.body);
  if (namesMethod(query) || namesMethod(body.value) || hidesMethod) {
    const message =
      "A field such as _method could replace the method. Send the real method instead.";
    throw new ApiError("METHOD_OVERRIDE", message);
  }
  return {
    action: {
      action_type: `http:${service.name}:${method}`,
      scope_required: `service:${service.name}`,
      action_target: path.decoded,
      action_args: {
        method,
        path: path.decoded,
        query,
        body: body.value,
        request_digest: digestOf(request),
      },
    },
    observed: {
      unreadable: body.doubt ? { body: body.doubt } : undefined,
      findings: describeRequest(request),
    },
  };
}
