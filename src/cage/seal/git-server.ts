/**
 * Serves the repository's own remotes to a sealed command, over git's smart HTTP. Each has a mirror
 * outside the seal, which the user's own git and credentials keep up to date. Nothing that the
 * command can write is read as a repository.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { section } from "../../git/pkt-line.ts";
import { sha256 } from "../disk/file-state.ts";
import { TRANSPORT } from "../git/remotes.ts";
import { branchIn, type Repository, withoutLocation } from "../git/repository.ts";
import { type Environment, type Git, gitFailure, type Setting, withSettings } from "../git/run.ts";
import { OWN_CHILDREN } from "../process/descendants.ts";
import type { RefusedPush } from "../push/judge.ts";
import { projectAddress } from "../push/project.ts";
import { invocation, script } from "../push/shell.ts";
import type { Session } from "../session.ts";
import { readJsonLines } from "../state/runs.ts";
import { makePrivateDirectory } from "../state/workspace.ts";
import { REMOTE, type ReceiveSpec } from "./git-receive.ts";
import { answerText } from "./http.ts";
import { isWritable, remoteAddresses } from "./remotes.ts";
import type { Scratch } from "./scratch.ts";

const ROUTE = /^\/remotes\/(\d+)\/repository(?:\.git)?\/+(info\/refs|git-(?:upload|receive)-pack)$/;
const MAX_PUSH_BYTES = 2 ** 31;
const MAX_AT_ONCE = 16;
const MIRRORED = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
const SERVING: Setting[] = [
  ["gc.autoDetach", "false"],
  ["receive.autoGC", "false"],
  ["receive.advertisePushOptions", "true"],
  ["receive.denyDeleteCurrent", "ignore"],
  ["receive.maxInputSize", `${MAX_PUSH_BYTES}`],
  ["uploadpack.allowAnySHA1InWant", "true"],
  ["uploadpack.allowFilter", "true"],
];

interface Mirror {
  directory: string;
  env: Environment;
  /** The latest refresh, which gives what the remote listed. Each waits for the one before. */
  listing: Promise<string>;
}

export interface GitServerPlace {
  scratch: Scratch;
  /** A directory that outlasts the run, so that a remote is downloaded only once. */
  mirrors: string;
  self: string[];
}

export class GitServer {
  /** Each address that git may be asked for, with the path that serves it. */
  readonly paths = new Map<string, string>();
  readonly #mirrors: Mirror[] = [];
  readonly #program: string;
  readonly #refusals: string;
  readonly #hooks: string;
  #serving = 0;

  constructor(session: Session, repository: Repository, git: Git, place: GitServerPlace) {
    const { scratch, mirrors, self } = place;
    const { root, gitDirectory, commonDirectory } = repository;
    const writable = [root, commonDirectory];
    this.#program = git.program;
    this.#refusals = scratch.file("");
    const spec: ReceiveSpec = {
      git: git.program,
      rules: session.spec.rules,
      gitDirectory,
      branches: scratch.file(`${branchIn(gitDirectory) ?? ""}\n`),
      refusals: this.#refusals,
    };
    this.#hooks = scratch.directory();
    const hook = invocation(self, "guard", "sealed-push", "--", scratch.file(JSON.stringify(spec)));
    writeFileSync(join(this.#hooks, "pre-receive"), script(hook), { mode: 0o700 });

    const project = projectAddress(root, session.settings);
    const settings: Setting[] = [
      // Addresses come here with the user's rewriting already done.
      ...session.settings.filter(([key]) => TRANSPORT.test(key) && !key.startsWith("url.")),
      ...SERVING,
    ];
    if (project && !isWritable(project, writable)) settings.push(["remote.origin.url", project]);
    const env = {
      ...withoutLocation(git.env),
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_COUNT: "0",
      GIT_TERMINAL_PROMPT: "0",
    };
    for (const [written, address] of remoteAddresses(root, session.settings)) {
      if (isWritable(address, writable)) continue;
      const directory = join(mirrors, `${sha256(address).slice(0, 16)}.git`);
      const known = this.#mirrors.findIndex((mirror) => mirror.directory === directory);
      const own = withSettings(env, [...settings, [`remote.${REMOTE}.url`, address]]);
      const mirror = {
        directory,
        env: { ...own, GIT_DIR: directory },
        listing: Promise.resolve(""),
      };
      const index = known === -1 ? this.#mirrors.push(mirror) - 1 : known;
      this.paths.set(written, `/remotes/${index}/repository`);
    }
  }

  refusals(): RefusedPush[] {
    return readJsonLines(this.#refusals);
  }

  async serve(request: IncomingMessage, response: ServerResponse, url: URL): Promise<void> {
    const [, index, route] = ROUTE.exec(url.pathname) ?? [];
    const isListing = route === "info/refs";
    const service = isListing ? url.searchParams.get("service") : route;
    const mirror = this.#mirrors[Number(index)];
    if (!mirror || (service !== "git-upload-pack" && service !== "git-receive-pack")) {
      const only = "Gatehouse serves only fetches and pushes of this repository's own remotes.";
      return answerText(response, 404, only);
    }
    if (this.#serving >= MAX_AT_ONCE) return answerText(response, 503, "Retry in a moment.");
    this.#serving++;
    try {
      if (isListing) {
        mirror.listing = mirror.listing.catch(() => "").then((old) => this.#refresh(mirror, old));
        await mirror.listing;
      }
      const flags = ["--stateless-rpc", ...(isListing ? ["--advertise-refs"] : [])];
      const args = ["-c", `core.hooksPath=${this.#hooks}`, service.slice(4), ...flags];
      const child = this.#start(mirror, [...args, mirror.directory]);
      child.stderr.resume();
      const kind = isListing ? "advertisement" : "result";
      response.writeHead(200, { "content-type": `application/x-${service}-${kind}` });
      if (isListing) response.write(section([`# service=${service}`]));
      const isZipped = request.headers["content-encoding"] === "gzip";
      const body = isZipped ? request.pipe(createGunzip()) : request;
      // Git stops reading a request that it refuses, and its answer says why.
      pipeline(body, child.stdin).catch(() => {});
      await pipeline(child.stdout, response);
    } finally {
      this.#serving--;
    }
  }

  #start({ env }: Mirror, args: string[]) {
    const child = spawn(this.#program, args, { cwd: "/", env });
    const pid = child.on("error", () => {}).pid ?? 0;
    OWN_CHILDREN.add(pid);
    return child.on("exit", () => OWN_CHILDREN.delete(pid));
  }

  async #git(mirror: Mirror, ...args: string[]): Promise<string> {
    const child = this.#start(mirror, args);
    child.stdin.end();
    const ended = [text(child.stdout), text(child.stderr), once(child, "close")] as const;
    const [stdout, stderr, [code]] = await Promise.all(ended);
    if (code !== 0) throw gitFailure(args[0], Buffer.from(stderr));
    return stdout;
  }

  async #refresh(mirror: Mirror, old: string): Promise<string> {
    const patterns = ["HEAD", "refs/heads/*", "refs/tags/*"];
    const listing = await this.#git(mirror, "ls-remote", "--symref", REMOTE, ...patterns);
    if (!existsSync(join(mirror.directory, "HEAD"))) {
      makePrivateDirectory(mirror.directory);
      const format = /^[\da-f]{64}\t/m.test(listing) ? "sha256" : "sha1";
      await this.#git(mirror, "init", "--bare", "--template=", `--object-format=${format}`);
    }
    if (listing && listing === old) return listing;
    await this.#git(
      mirror,
      "fetch",
      "--quiet",
      "--prune",
      "--no-write-fetch-head",
      REMOTE,
      ...MIRRORED,
    );
    const head = /^ref: (refs\/heads\/.+)\tHEAD$/m.exec(listing)?.[1];
    if (head) await this.#git(mirror, "symbolic-ref", "HEAD", head);
    return listing;
  }
}
