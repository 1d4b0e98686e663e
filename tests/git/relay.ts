/** The least that a broker does with src/git, in web APIs alone, so that any runtime can run it. */
import {
  GitError,
  inspectPush,
  keepAlive,
  readPush,
  readReport,
  rewriteAdvertisement,
  SERVER_LIMITS,
  UPLOAD_PACK_HEADERS,
  writePush,
  writeRefusal,
  writeReport,
} from "../../src/git/index.ts";

export function uploadPackAt(url: string) {
  return (body) =>
    fetch(`${url}/git-upload-pack`, { method: "POST", headers: UPLOAD_PACK_HEADERS, body });
}

/** `judge` sees each inspection, and may return a reason to refuse. */
export async function relay(request: Request, url: string, judge, limits = SERVER_LIMITS) {
  const type = (kind) => ({ "Content-Type": `application/x-git-receive-pack-${kind}` });
  const answer = (...parts) => new Response(new Blob(parts), { headers: type("result") });
  if (request.method === "GET") {
    const { body } = await fetch(`${url}/info/refs?service=git-receive-pack`);
    const offer = await rewriteAdvertisement(body, { pushOptions: true });
    return new Response(offer, { headers: type("advertisement") });
  }
  const read = await readPush(request.body, limits);
  if (read.kind === "probe") return answer();
  const { client } = read;
  try {
    if (read.kind === "refused") throw read.error;
    const reason = await judge(await inspectPush(read.push, uploadPackAt(url), limits), read.push);
    if (reason) return answer(keepAlive(), writeRefusal(client, reason, [`Note: ${reason}`]));
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return answer(writeRefusal(client, error.code, [error.message]));
  }
  const forward = { method: "POST", headers: type("request"), body: writePush(read.push) };
  const { body } = await fetch(`${url}/git-receive-pack`, forward);
  return answer(keepAlive(), writeReport(client, await readReport(body, client.refs, ["s3cret"])));
}
