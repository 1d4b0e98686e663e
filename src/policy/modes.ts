/** What a tenant's mode makes of a verdict. */
import type { Answer, Verdict } from "../wire/decisions.ts";
import { MODES, type Mode } from "../wire/fields.ts";

export type Risk = Answer["risk"];
export type Effect = Pick<
  Answer,
  "mode_effect" | "effective_verdict" | "enforced" | "would_have_been_denied"
>;

const RISKS = [
  ["high", /^(admin|commerce|payment|wallet|delete|revoke)(:|$)/i, /budget|spend|cost/i],
  ["medium", /^data(:|$)/i, /ceiling|suspended|entity|write/i],
] as const;

export function riskOf(scopes: readonly string[], violations: readonly string[]): Risk {
  const match = RISKS.find(
    ([, root, words]) =>
      scopes.some((scope) => root.test(scope)) || violations.some((text) => words.test(text)),
  );
  return match?.[0] ?? "low";
}

export function isLaxer(mode: Mode, than: Mode): boolean {
  return MODES.indexOf(mode) < MODES.indexOf(than);
}

/** A workflow's override replaces the default. For an agent key it can only tighten it. */
export function chooseMode(standing: Mode, override: Mode | undefined, byAgent: boolean): Mode {
  if (!override) return standing;
  return byAgent && isLaxer(override, standing) ? standing : override;
}

function modeEffect(verdict: Verdict, mode: Mode, risk: Risk): Effect["mode_effect"] {
  if (verdict === "permit") return mode === "emergency" && risk === "high" ? "block" : "permit";
  if (mode === "enforce" || mode === "emergency") return "block";
  return mode === "approval" && risk === "high" ? "approval_required" : "warn";
}

/** A `binding` denial blocks in every mode. */
export function applyMode(verdict: Verdict, mode: Mode, risk: Risk, binding = false): Effect {
  const mode_effect = binding ? "block" : modeEffect(verdict, mode, risk);
  const enforced = mode_effect === "block" || mode_effect === "approval_required";
  return {
    mode_effect,
    effective_verdict: enforced ? "deny" : "permit",
    enforced,
    would_have_been_denied: mode_effect === "warn",
  };
}
