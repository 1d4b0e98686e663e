/** Work that no request asks for. Any number of instances may do it at once. */
import type { Gateway } from "./gateway.ts";
import { eraseOldExhibits } from "./retention.ts";

const HOUR = 3_600_000;

/** Does what is due, and gives the milliseconds until it should next be called. */
export async function runChores({ store }: Gateway): Promise<number> {
  await eraseOldExhibits(store);
  return HOUR;
}

/** For a runtime with timers. Resolves once the gateway is stopping. */
export async function keepDoingChores(
  gateway: Gateway,
  report: (error: unknown) => void,
): Promise<void> {
  const { stopping } = gateway;
  while (!stopping.aborted) {
    const pause = await runChores(gateway).catch((error) => {
      report(error);
      return 10_000;
    });
    if (stopping.aborted) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        stopping.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, pause);
      stopping.addEventListener("abort", wake);
    });
  }
}
