/** The environment that the command gets. */
import { isCredentialVariable } from "../../protect/secrets.ts";
import type { Environment } from "../git/run.ts";

export const SESSION_VARIABLE = "GATEHOUSE_CAGE_SESSION";
/** Holds the run's id, by which a later run finds the survivors of this one. */
export const RUN_VARIABLE = "GATEHOUSE_CAGE_RUN";

/** Any other `GATEHOUSE_*` variable may be a secret, today or in a later version. */
const PUBLIC = new Set(["GATEHOUSE_URL", "GATEHOUSE_PUBLIC_URL", "GATEHOUSE_HOME"]);
const OWN = /^(GATEHOUSE_|ATRIB_PRIVATE_KEY$|LIBSQL_AUTH_TOKEN$)/;

/** For every process that starts during a run: the command can read a sibling's environment too. */
export function withoutOwnSecrets(own: Environment): Environment {
  const kept = Object.entries(own).filter(([name]) => !OWN.test(name) || PUBLIC.has(name));
  return {
    ...Object.fromEntries(kept),
    ...(own.GATEHOUSE_AGENT_KEY && { GATEHOUSE_API_KEY: own.GATEHOUSE_AGENT_KEY }),
  };
}

export function commandEnvironment(
  own: Environment,
  runId: string,
  { hideSecrets, passEnv }: { hideSecrets: boolean; passEnv: string[] },
): Environment {
  const kept = Object.entries(withoutOwnSecrets(own)).filter(
    ([name, value = ""]) =>
      !hideSecrets ||
      OWN.test(name) ||
      passEnv.includes(name) ||
      !isCredentialVariable(name, value),
  );
  return { ...Object.fromEntries(kept), [SESSION_VARIABLE]: "1", [RUN_VARIABLE]: runId };
}
