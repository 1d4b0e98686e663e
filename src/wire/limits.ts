/** The bound on every input. docs/limits.md lists them. */
export const LIMITS = {
  bodyBytes: 1024 * 1024,
  jsonDepth: 64,
  evidenceBytes: 2 * 1024 * 1024,
  idLength: 256,
  scopeLength: 256,
  scopes: 100,
  targetLength: 4096,
  textLength: 1024,
  publicKeyLength: 4096,
  metadataBytes: 16 * 1024,
  amount: 1_000_000_000,
  chainDepth: 63,
  inboundDelegations: 1000,
  cascade: 10_000,
  workflows: 1000,
  pageSize: 100,
  queuedRequests: 4096,
  /** The least, not the most. */
  secretLength: 16,
} as const;
