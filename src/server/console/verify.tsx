/** @jsxRuntime automatic */
/** @jsxImportSource hono/jsx */
/** The public page that checks pasted evidence. It reads the published keys, and no ledger. */

import { GatehouseError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { publishedKeys } from "../../gateway/ledger/verify.ts";
import { readKeySet } from "../../proof/keys.ts";
import { type Verified, verifyEvidence } from "../../proof/verify-file.ts";
import { ApiError } from "../../wire/api-error.ts";
import { readBody } from "../../wire/body.ts";
import { Claims, Kind } from "./claims.tsx";
import { type PageRequest, readForm, respond } from "./http.ts";
import { Plain } from "./layout.tsx";
import { Facts, Notice } from "./parts.tsx";

const PROVEN: Partial<Record<Verified["kind"], string>> = {
  receipt: "this gateway signed this receipt",
  answer: "this gateway signed this answer, with every field as it is",
  checkpoint: "this gateway signed this checkpoint",
  proof: "this gateway signed the checkpoint, and all else in the proof leads to it",
};

function Result({ of: { kind, entry, checkpoint } }: { of: Verified }) {
  return (
    <>
      <Notice tone="good">Valid: {PROVEN[kind]}.</Notice>
      <Facts
        of={[
          ["It records", entry && <Kind entry={entry} />],
          ["Tenant", (entry ?? checkpoint)?.tenant_id],
          ["Ledger", checkpoint && plural(checkpoint.size, "entry", "entries")],
        ]}
      />
      {entry && <Claims entry={entry} />}
    </>
  );
}

function Verify({ pasted, outcome }: { pasted?: string; outcome?: Verified | GatehouseError }) {
  return (
    <Plain title="Verify a receipt" isWide>
      {outcome instanceof GatehouseError ? (
        <Notice tone="bad">{`Not verified. ${outcome.message} (${outcome.code})`}</Notice>
      ) : (
        outcome && <Result of={outcome} />
      )}
      <form method="post" action="/console/verify" enctype="multipart/form-data" class="stack">
        <label>
          Paste a receipt, a whole answer, a proof, a checkpoint or one line of an export
          <textarea class="code" name="evidence" rows={8} spellcheck={false}>
            {pasted}
          </textarea>
        </label>
        <label>
          Or choose a file, which then counts in place of the text
          <input type="file" name="file" />
        </label>
        <div class="actions">
          <button class="primary" type="submit">
            Verify
          </button>
        </div>
      </form>
      <small>
        Nothing that you paste is kept. This page takes the gateway's word for{" "}
        <a href="/.well-known/jwks.json">its keys</a>; <code>gatehouse verify</code> checks the same
        offline, with keys that you saved.
      </small>
      <a href="/console">Go to the console</a>
    </Plain>
  );
}

export function showVerify({ context }: PageRequest): Response {
  return respond(context, <Verify />);
}

/** An export costs a signature check a line, and anyone may post here. */
function refuseExport(): never {
  throw new ApiError("INVALID_REQUEST", "This is a whole export. Check it with gatehouse verify");
}

async function readEvidence(request: PageRequest): Promise<string> {
  const { raw } = request.context.req;
  const type = raw.headers.get("content-type") ?? "";
  if (!type.startsWith("multipart/")) return (await readForm(request)).evidence ?? "";
  const body = new Response((await readBody(raw)) as Uint8Array<ArrayBuffer>, {
    headers: { "content-type": type },
  });
  const form = await body.formData().catch(() => {
    throw new ApiError("INVALID_REQUEST", "The form did not arrive whole. Send it again.");
  });
  const [file, pasted] = [form.get("file"), form.get("evidence")];
  if (file instanceof Blob && file.size > 0) return file.text();
  return typeof pasted === "string" ? pasted : "";
}

export async function submitVerify(request: PageRequest): Promise<Response> {
  const evidence = await readEvidence(request);
  const keys = readKeySet(await publishedKeys(request.gateway));
  const outcome = await verifyEvidence(evidence, { keys, onProgress: refuseExport }).catch(
    (error) => {
      if (error instanceof GatehouseError) return error;
      throw error;
    },
  );
  const status = outcome instanceof GatehouseError ? 422 : 200;
  return respond(request.context, <Verify pasted={evidence} outcome={outcome} />, status);
}
