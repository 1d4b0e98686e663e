/** For bookkeeping that the command can sabotage, and whose failure must never stop a restore. */
export function bestEffort(attempt: () => void): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}
