import { Buffer } from "node:buffer";
import { GitError } from "./errors.ts";
import { FLUSH, lineOf, PacketReader, packet, section } from "./pkt-line.ts";

const SERVICE = "# service=git-receive-pack";

/** A list of what may be offered, so that a capability added to git later stays off. */
const OFFERED =
  /^(report-status|delete-refs|side-band-64k|quiet|atomic|ofs-delta)$|^object-format=/;

/**
 * Upstream's answer to `info/refs?service=git-receive-pack`, offering only what `readPush`
 * understands, and asking for packs that hold their own delta bases. The refs stream through.
 */
export async function rewriteAdvertisement(
  body: ReadableStream<Uint8Array>,
  { pushOptions }: { pushOptions: boolean },
): Promise<ReadableStream<Uint8Array>> {
  const reader = new PacketReader(body);
  const first = await firstRef(reader).catch(() => null);
  const split = first?.indexOf(0) ?? -1;
  if (!first || split === -1) {
    await reader.close();
    const message = "Upstream did not answer as a git server. Check the repository's upstream URL.";
    throw new GitError("UPSTREAM_FAILED", message);
  }
  const capabilities = lineOf(first.subarray(split + 1))
    .split(" ")
    .filter((name) => OFFERED.test(name) || (pushOptions && name === "push-options"));
  const offer = Buffer.from(`${[...capabilities, "no-thin"].join(" ")}\n`);
  const line = packet(Buffer.concat([first.subarray(0, split + 1), offer]));
  return new ReadableStream({
    start: (controller) => controller.enqueue(Buffer.concat([section([SERVICE]), line])),
    async pull(controller) {
      const chunk = await reader.chunk();
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: () => reader.close(),
  });
}

async function firstRef(reader: PacketReader): Promise<Buffer | null> {
  const line = async () => {
    const next = await reader.read();
    return Buffer.isBuffer(next) ? next : null;
  };
  const service = await line();
  if (!service || lineOf(service) !== SERVICE || (await reader.read()) !== FLUSH) return null;
  const first = await line();
  return first && lineOf(first) === "version 1" ? line() : first;
}
