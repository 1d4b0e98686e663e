/**
 * Node's built-in modules, where the runtime has them. They hash and verify many times faster than
 * JavaScript does. They are asked for and not imported, so that `gatehouse/verify` also loads in a
 * browser, where both are undefined.
 */
export const NodeBuffer = globalThis.process?.getBuiltinModule?.("buffer").Buffer;

/** A function, since loading it takes a tenth of a hook's time. */
export const nodeCrypto = (): typeof import("node:crypto") | undefined =>
  globalThis.process?.getBuiltinModule?.("crypto");
