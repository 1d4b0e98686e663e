/** One object's bytes, streamed through and checked against its id. Each asks upstream for a new link. */
import { ofLength } from "../../../base/fixed-length.ts";
import { withPermit } from "../../../permit/permit.ts";
import { Refusal } from "../../../permit/refusal.ts";
import { serveRead } from "../read.ts";
import { rejection } from "../rejection.ts";
import type { GitRequest } from "../request.ts";
import { gitResponse } from "../response.ts";
import { checked } from "./checked.ts";
import { deniedUpload, uploadOf } from "./permit.ts";
import { LFS_LIMITS, LfsObject, parseLfs, RefName } from "./protocol.ts";
import { askBatch, follow, lfsFailure, post } from "./upstream.ts";

const BYTES = "application/octet-stream";
const seconds = LFS_LIMITS.transferSeconds;

/** The parts of a link that `serveBatch` gave out, not yet checked. */
export type ObjectAddress = { oid?: string; size?: string; ref?: string };

const objectAt = ({ oid, size }: ObjectAddress): LfsObject =>
  parseLfs(LfsObject, { oid, size: Number(size) });

export async function serveDownload(git: GitRequest, address: ObjectAddress): Promise<Response> {
  const lfs = objectAt(address);
  const body = await serveRead(git, { lfs }, async () => {
    const link = (await askBatch(git, "download", [lfs])).get(lfs.oid)?.actions?.download;
    if (!link) throw rejection("LFS_OBJECT_NOT_FOUND", 404, `Upstream does not offer ${lfs.oid}.`);
    const answer = await follow(git, link, { method: "GET", seconds });
    return checked(answer.body ?? new Blob().stream(), lfs).body;
  });
  const response = gitResponse(ofLength(body, lfs.size), BYTES);
  response.headers.set("content-length", `${lfs.size}`);
  response.headers.set("x-content-type-options", "nosniff");
  return response;
}

export async function serveUpload(git: GitRequest, address: ObjectAddress): Promise<Response> {
  const lfs = objectAt(address);
  const ref = parseLfs(RefName, address.ref);
  await withPermit(...uploadOf(git, lfs, ref), () => upload(git, lfs, ref), {
    onReportError: git.explain,
  }).catch((error) => {
    throw error instanceof Refusal ? deniedUpload(error.answer) : error;
  });
  return gitResponse(null, BYTES);
}

async function upload(git: GitRequest, lfs: LfsObject, ref: string): Promise<LfsObject> {
  const offer = (await askBatch(git, "upload", [lfs], ref)).get(lfs.oid);
  if (!offer || offer.error) throw lfsFailure(`refused the object (${offer?.error?.code ?? 404})`);
  const { upload: link, verify } = offer.actions ?? {};
  const { body, state } = checked(git.request.body ?? new Blob().stream(), lfs);
  try {
    if (link) {
      const headers = { "content-type": BYTES, "content-length": `${lfs.size}` };
      const init = { method: "PUT", headers, body: ofLength(body, lfs.size), seconds };
      await (await follow(git, link, init)).body?.cancel();
    } else {
      // Upstream already has the object. The bytes are still read, because the client does not
      // see an answer that comes before it has sent them all.
      await body.pipeTo(new WritableStream());
    }
  } catch (error) {
    if (state() !== "wrong") throw error;
  }
  if (state() === "wrong") {
    const message = `These are not the ${lfs.size} bytes of ${lfs.oid}. Run git lfs fsck.`;
    throw rejection("INVALID_LFS_OBJECT", 422, message);
  }
  if (verify) await (await post(git, verify, lfs)).body?.cancel();
  return lfs;
}
