/** Tries a repository's credential with calls that change nothing, and finds the forge that it is on. */
import { messageOf } from "../../base/errors.ts";
import type { Call } from "../../gateway/change.ts";
import { callOut, USER_AGENT } from "../../gateway/resources/outbound.ts";
import { type OpenRepository, openRepository } from "../../gateway/resources/repositories.ts";
import { ApiError } from "../../wire/api-error.ts";
import { apiOfSite, type ForgeKind, GITHUB, splitCloneUrl } from "../../wire/forges.ts";
import { isObject } from "../../wire/json.ts";
import type { Input, Output } from "../../wire/routes.ts";
import { callUpstream, type GitService, UpstreamRefusal } from "./upstream.ts";

const TIMEOUT_MS = 10_000;

async function findForge(
  call: Call,
  { upstream, credential }: OpenRepository,
): Promise<ForgeKind | null> {
  const [site, repository] = splitCloneUrl(upstream) ?? [];
  if (!site || !credential) return null;
  const headers = { authorization: `Bearer ${credential}`, "user-agent": USER_AGENT };
  const kinds: ForgeKind[] = site === GITHUB.site ? ["github"] : ["gitea", "github"];
  for (const kind of kinds) {
    const address = `${apiOfSite(kind, site)}/repos/${repository}`;
    const init = { headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const found = await callOut(call, address, "Upstream", init)
      .then((answer) => answer.json())
      .catch(() => null);
    if (isObject(found) && String(found.full_name).toLowerCase() === repository) return kind;
  }
  return null;
}

function statusOf(error: unknown): unknown {
  if (error instanceof ApiError) return error.details.upstream_status;
  return error instanceof UpstreamRefusal ? error.status : undefined;
}

export async function tryRepository(
  call: Call,
  { owner, name }: Input<"tryRepository">,
): Promise<Output<"tryRepository">> {
  let forge: ForgeKind | null = null;
  let canRead = false;
  try {
    const repository = await openRepository(call, `${owner}/${name}`);
    const listRefs = async (service: GitService): Promise<void> => {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      await (await callUpstream(call, repository, { service, signal })).cancel();
    };
    await listRefs("git-upload-pack");
    forge = await findForge(call, repository);
    canRead = true;
    await listRefs("git-receive-pack");
    return { result: "accepted", detail: "Upstream lets it read and push.", forge };
  } catch (error) {
    if ((error as { code?: string }).code !== "UPSTREAM_FAILED") throw error;
    const isRefused = [401, 403, 404].includes(Number(statusOf(error)));
    const result = !isRefused ? "unknown" : canRead ? "read_only" : "refused";
    return { result, detail: messageOf(error), forge };
  }
}
