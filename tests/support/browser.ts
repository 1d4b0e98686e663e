/** A real Chromium. */
import { chromium } from "playwright-core";
import { hasProgram } from "./outside.ts";

export const hasChromium = hasProgram("chromium");

export async function startBrowser() {
  const browser = await chromium.launch({
    executablePath: Bun.which("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      // Nothing that a page names, such as a provider's web font, is fetched from elsewhere.
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
  return {
    /** A page with cookies of its own, and without JavaScript. */
    async newPage(options = {}) {
      const context = await browser.newContext({ javaScriptEnabled: false, ...options });
      context.setDefaultTimeout(20_000);
      return context.newPage();
    },
    close: () => browser.close(),
    [Symbol.asyncDispose]: () => browser.close(),
  };
}
