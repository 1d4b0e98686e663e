#!/usr/bin/env node
/** `gatehouse` for a checkout or an npm install: runs the CLI on the packaged Bun. */
import { join } from "node:path";
import { root, runBun } from "./runtime.js";

// The current directory may be an agent's: its .env and bunfig.toml must not be loaded.
const untrusting = ["--no-env-file", "--config=/dev/null", "--no-install"];

runBun([...untrusting, join(root, "bin", "package.ts"), ...process.argv.slice(2)]);
