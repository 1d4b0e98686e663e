import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const root = realpathSync(mkdtempSync(join(tmpdir(), "gatehouse-test-")));

/** A new empty directory that lasts until the end of the test run. */
export const scratch = () => mkdtempSync(join(root, "t"));

export const removeScratch = () => rmSync(root, { recursive: true, force: true });
