/** The benchmark's results as bars. */
const PANELS = [
  { title: "64 connections", figure: "many", x: 190 },
  { title: "1 connection", figure: "one", x: 560 },
];
const [ROW, TOP, LONGEST] = [30, 84, 300];

export function drawChart(results) {
  const scale = LONGEST / Math.max(...results.map(({ many }) => many));
  const text = (x, y, words, attributes = "") =>
    `<text x="${x}" y="${y}" ${attributes}>${words}</text>`;
  const rows = results.flatMap((result, at) => {
    const y = TOP + at * ROW;
    const colour = result.name.startsWith("Gatehouse") ? "#1f5fbf" : "#8c959f";
    const bars = PANELS.flatMap(({ figure, x }) => {
      const width = Math.round(result[figure] * scale);
      return [
        `<rect x="${x}" y="${y}" width="${width}" height="20" fill="${colour}"/>`,
        text(x + width + 6, y + 15, Math.round(result[figure]).toLocaleString("en")),
      ];
    });
    return [text(180, y + 15, result.name, 'text-anchor="end"'), ...bars];
  });
  const height = TOP + results.length * ROW + 6;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Decisions a second</title>
<rect width="800" height="${height}" fill="#fff"/>
${text(16, 26, "Decisions a second", 'font-size="16" font-weight="bold"')}
${text(16, 46, "Gatehouse also charges, signs and stores each one before it answers.", 'fill="#59636e"')}
${PANELS.map(({ title, x }) => text(x, TOP - 9, title, 'font-weight="bold"')).join("\n")}
${rows.join("\n")}
</svg>
`;
}
