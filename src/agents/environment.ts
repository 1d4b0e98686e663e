/** Whether a variable is one of Gatehouse's settings, or holds one of its keys under another name. */
export function isOwnVariable(name: string, value = ""): boolean {
  return /^(GATEHOUSE_|ATRIB_PRIVATE_KEY$)/.test(name) || /aps_live_[\da-f]{64}/.test(value);
}

/** The environment for a program that Gatehouse gates, and that must not speak for itself. */
export function withoutOwnVariables(): Record<string, string | undefined> {
  const kept = Object.entries(process.env).filter(([name, value]) => !isOwnVariable(name, value));
  return Object.fromEntries(kept);
}
