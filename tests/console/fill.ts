/**
 * Appends copies of the last entry, a decision, far faster than signing would. They end now, and
 * serve lists and counts only: no proof holds for them.
 */
export async function fillLedger(
  site,
  tenantId: string,
  { seq },
  { count, hours, denyEvery, agents = 1 },
) {
  const sql = `WITH RECURSIVE copy(n) AS (SELECT ?3 UNION ALL SELECT n + 1 FROM copy WHERE n < ?4)
    INSERT INTO ledger (tenant_id, seq, id, time, kind, agent_id, verdict, effective_verdict, nodes, jws)
    SELECT tenant_id, seq + n, id || n, ?5 - CAST((?6 - n) * ?7 AS INTEGER), kind,
      agent_id || iif(n % ?9, CAST(n % ?9 AS INTEGER), ''),
      iif(n % ?8 = 0, 'deny', verdict), iif(n % (2 * ?8) = 0, 'deny', effective_verdict),
      iif(n = 1, '${Buffer.alloc(32 * 24).toString("base64")}', nodes), jws
    FROM copy, ledger WHERE tenant_id = ?1 AND seq = ?2`;
  for (let from = 1; from <= count; from += 50_000) {
    const [to, gap] = [Math.min(count, from + 49_999), (hours * 3_600_000) / count];
    const args = [tenantId, seq, from, to, site.clock.now, count, gap, denyEvery, agents];
    await site.database.batch([{ sql, args }], "write");
  }
}
