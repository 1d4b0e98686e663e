/**
 * The agent key that a CI job gets for its token. A token can be exchanged once, and a job runs many
 * commands, so the key is kept in a file that only this user can read and only this job can name.
 */
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../base/sleep.ts";
import { createClient } from "../../client/client.ts";
import { GatewayError } from "../../client/errors.ts";
import { sha256Hex } from "../../proof/bytes.ts";
import { JWT, TOKEN_EXCHANGE } from "../../wire/identities.ts";
import { isObject, parseJson } from "../../wire/json.ts";
import { LIMITS } from "../../wire/limits.ts";
import { homeDirectory } from "./home.ts";
import { save } from "./save.ts";
import { findTokenSource } from "./workload-token.ts";

export interface WorkloadKey {
  api_key: string;
  /** By this machine's clock, in milliseconds. */
  ends: number;
}

/** A key is renewed this long before its end, so that no request arrives after it. */
const MARGIN_MS = 30_000;
const WAIT_FOR_OTHER_MS = 3000;

function readKept(path: string): WorkloadKey | undefined {
  if (!statSync(path, { throwIfNoEntry: false })) return undefined;
  const kept = parseJson(readFileSync(path, "utf8"));
  return isObject(kept) ? { api_key: String(kept.api_key), ends: Number(kept.ends) } : undefined;
}

function removeEnded(directory: string): void {
  const oldest = Date.now() - 1000 * LIMITS.workloadKeySeconds;
  for (const name of readdirSync(directory)) {
    const path = join(directory, name);
    const written = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (written < oldest) rmSync(path, { force: true });
  }
}

/** Two commands of one job may start together. The one that lost the token uses the other's key. */
async function awaitOther(path: string, refusal: unknown): Promise<WorkloadKey> {
  for (let waited = 0; waited < WAIT_FOR_OTHER_MS; waited += 100) {
    const kept = readKept(path);
    if (kept) return kept;
    await sleep(100);
  }
  throw refusal;
}

/** With `wantsNew`, a key is reused only where the job has no second token. */
export async function workloadKey(
  url: string,
  tenant: string,
  wantsNew = false,
): Promise<WorkloadKey> {
  const source = findTokenSource();
  const audience = process.env.GATEHOUSE_AUDIENCE?.trim() || tenant;
  const agent_id = process.env.GATEHOUSE_AGENT?.trim() || undefined;
  const directory = join(homeDirectory("state"), "workload-keys");
  const name = sha256Hex(JSON.stringify([url, tenant, audience, agent_id, source.job]));
  const path = join(directory, name);

  const kept = readKept(path);
  if (kept && !source.isRenewable) {
    if (kept.ends > Date.now()) return kept;
    const message =
      "This job's key has expired, and its token can be exchanged only once. Raise ttl_seconds of its identity.";
    throw new GatewayError("API_KEY_INVALID", message);
  }
  if (kept && !wantsNew && kept.ends > Date.now() + MARGIN_MS) return kept;

  // The directory is made first, so that no token is spent on a key that cannot be kept.
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  removeEnded(directory);
  const subject_token = await source.get(audience);
  const asked = Date.now();
  try {
    const { access_token, expires_in } = await createClient({ url }).exchangeToken({
      grant_type: TOKEN_EXCHANGE,
      subject_token_type: JWT,
      subject_token,
      audience: tenant,
      agent_id,
    });
    const key = { api_key: access_token, ends: asked + 1000 * expires_in };
    await save(path, [JSON.stringify(key)]);
    return key;
  } catch (error) {
    const hasLost = error instanceof GatewayError && error.code === "TOKEN_USED" && !kept;
    if (hasLost) return awaitOther(path, error);
    throw error;
  }
}

/** A `fetch` that sends each request with the job's key. Requests that start together share an exchange. */
export function withWorkloadKey(
  url: string,
  tenant: string,
): (to: URL, init: RequestInit) => Promise<Response> {
  let finding: Promise<WorkloadKey> | undefined;
  return async (to, init) => {
    finding ??= workloadKey(url, tenant).finally(() => {
      finding = undefined;
    });
    const authorization = `Bearer ${(await finding).api_key}`;
    return fetch(to, { ...init, headers: { ...init.headers, authorization } });
  };
}
