/** The repositories that the git broker serves, and their upstreams' credentials. */
import { and, inArray, sql } from "drizzle-orm";
import { isoTime } from "../../base/time.ts";
import { type RepositoryRow, repositories } from "../../store/schema/repositories.ts";
import { BY } from "../../store/writer/lookups.ts";
import { apiOfSite, splitCloneUrl } from "../../wire/forges.ts";
import type { Repository } from "../../wire/repositories.ts";
import type { Input, Output } from "../../wire/routes.ts";
import type { Call } from "../change.ts";
import { readPage } from "../page.ts";
import {
  type Opened,
  openResource,
  type ResourceKind,
  removeResource,
  servedFor,
  setResource,
  settingsIn,
} from "./resource.ts";

export type OpenRepository = Opened<RepositoryRow>;

const REPOSITORY: ResourceKind<RepositoryRow> = {
  noun: "repository",
  lookup: BY.repository,
  notFound: "REPOSITORY_NOT_FOUND",
  addCommand: "gatehouse repo add",
  githubApiOf: (upstream) => apiOfSite("github", splitCloneUrl(upstream)?.[0] ?? upstream),
};

function present(call: Call, row: RepositoryRow): Repository {
  const url = `${call.url}/git/${row.repository}.git`;
  return { ...settingsIn(row), url, updated_at: isoTime(row.updated_at) };
}

export function setRepository(
  call: Call,
  { owner, name, credential, ...settings }: Input<"setRepository">,
): Promise<Repository> {
  const repository = `${owner}/${name}`;
  const given = { upstream: settings.upstream, credential };
  return setResource(call, REPOSITORY, repository, given, (transaction, save) => {
    const row = save({ repository, ...settings });
    const claims = settingsIn(row);
    transaction.append("repository.set", {
      ...claims,
      credential_changed: credential !== undefined,
    });
    return present(call, row);
  });
}

export async function removeRepository(
  call: Call,
  { owner, name }: Input<"removeRepository">,
): Promise<Repository> {
  const repository = `${owner}/${name}`;
  const row = await removeResource(call, REPOSITORY, repository, (transaction) => {
    transaction.append("repository.removed", { repository });
  });
  return present(call, row);
}

export async function listRepositories(
  call: Call,
  query: Input<"listRepositories">,
): Promise<Output<"listRepositories">> {
  const where = servedFor(repositories, call);
  const [rows, page] = await readPage(call.store, repositories, where, repositories.seq, query);
  return { repositories: rows.map((row) => present(call, row)), ...page };
}

export function openRepository(call: Call, repository: string): Promise<OpenRepository> {
  return openResource(call, REPOSITORY, repository);
}

/** What the git broker calls the repository with this clone URL, if it serves that. */
export async function nameInBroker(call: Call, cloneUrl: string): Promise<string | undefined> {
  const { upstream, repository } = repositories;
  const spellings = [cloneUrl, cloneUrl.replace(/\.git$/, "")].map((url) => url.toLowerCase());
  const [row] = await call.store.query
    .select({ repository })
    .from(repositories)
    .where(and(servedFor(repositories, call), inArray(sql`lower(${upstream})`, spellings)))
    .limit(1);
  return row?.repository;
}
