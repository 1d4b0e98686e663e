/** The one style sheet. It is inline, and allowed by its hash, so a page needs no other request. */
export const STYLE = `
:root { color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --sunk: #f3f4f7; --line: #e2e4ea; --edge: #8b909e;
  --ink: #171a23; --muted: #5b6272; --accent: #4450cf; --on-accent: #fff;
  --good: #11703f; --bad: #b8232f; --warn: #8a5500; --info: #4450cf; --quiet: #5b6272;
  --permitted: #6b76e3; --denied: #d9434f; --let_through: #e8a723;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace }
@media (prefers-color-scheme: dark) { :root {
  --page: #0e1015; --card: #171a21; --sunk: #1e222b; --line: #2a2f3a; --edge: #6b7284;
  --ink: #e9ebf1; --muted: #9ba2b3; --accent: #97a1ff; --on-accent: #10132b;
  --good: #5fd394; --bad: #ff8c93; --warn: #f0be5c; --info: #a3acff; --quiet: #a5acbc;
  --permitted: #6672e0; --denied: #f0616c; --let_through: #f0be5c } }
.good { --tone: var(--good) } .bad { --tone: var(--bad) } .warn { --tone: var(--warn) }
.info { --tone: var(--info) } .quiet { --tone: var(--quiet) }

* { box-sizing: border-box; margin: 0; min-width: 0 }
body { background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: .9375rem/1.5 -apple-system, BlinkMacSystemFont, "Segoe UI", Inter, Roboto, Arial, sans-serif;
  font-variant-ligatures: none }
h1 { font-size: 1.6rem; line-height: 1.25; letter-spacing: -.02em; font-weight: 650 }
h2, h3, strong { font-size: .9375rem; font-weight: 600 }
a { color: var(--accent); text-underline-offset: 2px }
ul { padding-left: 1.2rem } ul:empty { display: none }
small { display: block; font-size: .8125rem } small, .muted { color: var(--muted) }
time, table { font-variant-numeric: tabular-nums }
h1 .muted { font-weight: 400 }
code, pre { font: .8125rem/1.6 var(--mono); font-variant-ligatures: none }
bdi, pre { white-space: break-spaces; tab-size: 4 }
pre { background: var(--sunk); border-radius: 6px; padding: .55rem .75rem; overflow: clip }
mark { background: #ffd666; color: #3d2a00; border-radius: 3px; padding: 0 2px;
  font: 600 .75rem var(--mono); outline: 1px solid #b8860b }
blockquote { border-left: 2px solid var(--line); padding-left: .7rem }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px }

.top { background: var(--card); border-bottom: 1px solid var(--line); display: grid; gap: 0 2rem;
  grid-template-columns: auto 1fr auto; align-items: center }
.top, main { padding-inline: max(1rem, 50% - 35rem) }
.top nav { grid-area: 1 / 2; display: flex; flex-wrap: wrap; gap: 0 1.1rem }
.top nav a { color: var(--muted); text-decoration: none; padding: 1.2rem 0 1.1rem; margin-bottom: -1px;
  font-weight: 500; border-bottom: 2px solid transparent }
.top nav a:hover, .top nav [aria-current] { color: var(--ink) }
.top nav [aria-current] { border-color: var(--accent) }
.tenant, .brand, .account { display: flex; align-items: center; gap: .75rem }
.tenant > .muted { border-left: 1px solid var(--line); padding-left: .75rem; max-width: 12rem }
.brand { gap: .4rem; font-weight: 700; font-size: 1.05rem; letter-spacing: -.01em; flex: none }
.brand svg { width: 1.5rem; height: 1.5rem; fill: var(--accent) }
.account { text-align: right; font-size: .8125rem; line-height: 1.3; justify-content: end }
.account > :last-child { flex: none }
.account button, .account .button { min-height: 2rem; padding: 0 .7rem; font-size: inherit }
.skip { position: absolute; top: -4rem; left: 1rem } .skip:focus { top: .6rem }
main, .stack, .body { display: grid; gap: 1rem; grid-template-columns: 100%; align-content: start }
main { padding-block: 2rem 3rem } main > header p { margin-top: .4rem }
.plain { max-width: 28rem; margin: 10vh auto 0; padding: 1rem } .plain.roomy { max-width: 48rem; margin-top: 4vh }
.plain .brand { justify-content: center; font-size: 1.25rem } .plain .body { padding: 1.75rem }
.columns { display: grid; gap: 1rem; grid-template: auto 1fr / 1fr 23rem; align-items: start }
.columns > aside { grid-area: 1 / 2 / 3 }

.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; overflow: clip;
  box-shadow: 0 1px 2px #1018280a }
.card > header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: center;
  gap: 0 1rem; padding: .7rem 1.1rem; border-bottom: 1px solid var(--line); font-size: .8125rem }
.body { padding: 1rem 1.1rem; gap: .8rem } .body .stack { gap: .5rem } .body form.stack { gap: .8rem }
dl { display: grid; gap: .5rem }
dl > div { display: grid; grid-template-columns: 9rem 1fr; gap: 0 1rem; align-items: baseline }
dt { color: var(--muted) } dt, dd, .what, .vote { overflow: clip }
aside dl { font-size: .8125rem } aside dl > div { grid-template-columns: 4.5rem 1fr }
aside dd code { font-size: .75rem }
.claims dl { gap: .25rem } .claims dl > div { grid-template-columns: 11rem 1fr }
.value { padding: .25rem .6rem; width: fit-content; max-width: 100% }
.quoted::before, .quoted::after { content: '"'; color: var(--muted) }
.diff { padding: 0 } .diff > span { display: block; padding: 0 .75rem 0 1.75rem; text-indent: -1rem }
.added { --tone: var(--good) } .removed { --tone: var(--bad) } .hunk { --tone: var(--info) }
.file { font-weight: 700 }
.badge, .notice, .added, .removed, .hunk { color: var(--tone);
  background: color-mix(in srgb, var(--tone) 11%, var(--card)) }
.badge { display: inline-block; border-radius: 1rem; padding: .12rem .6rem; font-size: .78rem;
  font-weight: 600; white-space: nowrap; justify-self: start }
.notice a { color: inherit }
.notice { border-radius: 8px; padding: .7rem 1rem; font-weight: 500;
  border: 1px solid color-mix(in srgb, var(--tone) 28%, var(--card)) }
.vote { display: grid; grid-template-columns: 1fr auto; gap: .1rem .5rem; align-items: start }
.vote > :nth-child(n + 3) { grid-column: 1 / -1 } .vote blockquote { margin-top: .3rem }
.quorum { display: inline-flex; gap: 3px; align-items: center; color: var(--muted); white-space: nowrap }
.quorum i { width: 1rem; height: .4rem; border-radius: 1rem; background: var(--line) }
.quorum i:last-of-type { margin-right: .35rem } .quorum .given { background: var(--good) }
.empty { text-align: center; padding: 3rem 1rem }

button, .button, input, select, textarea { font: inherit; color: var(--ink); background: var(--card);
  border: 1px solid var(--edge); border-radius: 7px; min-height: 2.5rem; padding: .4rem .7rem }
button, .button { display: inline-flex; align-items: center; justify-content: center; cursor: pointer;
  padding: 0 1.2rem; font-weight: 600; text-decoration: none; white-space: nowrap;
  border-color: color-mix(in srgb, var(--edge) 50%, var(--card)) }
button:hover, .button:hover { filter: brightness(.95) }
.primary { background: var(--accent); border-color: var(--accent); color: var(--on-accent) }
.danger { color: var(--bad) } .wide { width: 100% }
label { display: grid; gap: .3rem; font-size: .8125rem; color: var(--muted) }
label > * { font-size: .9375rem; width: 100% } textarea { resize: vertical }
textarea.code { font: .8125rem/1.5 var(--mono) }
.actions, .pager, .tabs { display: flex; flex-wrap: wrap; gap: .6rem; align-items: center }
.pager { justify-content: end } .tabs { gap: .2rem }
.tabs a { padding: .35rem .8rem; border-radius: 7px; color: var(--muted); text-decoration: none; font-weight: 500 }
.tabs a:hover, .tabs [aria-current] { color: var(--ink); background: var(--card); box-shadow: 0 0 0 1px var(--line) }
.tabs b { color: var(--accent); margin-left: .2rem }
.filters { display: grid; grid-template-columns: repeat(4, 1fr) auto; gap: .75rem; align-items: end }
.filters label > * { height: 2.5rem } .filters button { justify-self: start }

.row { display: grid; gap: .3rem 1rem; align-items: center; padding: .7rem 1.1rem; color: inherit;
  text-decoration: none; outline-offset: -2px }
.row + .row, .flush > * + .row { border-top: 1px solid var(--line) } a.row:hover { background: var(--sunk) }
.row > :not(.what, .badge, h3) { font-size: .8125rem }
.request { grid-template-columns: 1fr 9rem 7.5rem 6rem } .request > .badge { justify-self: end }
.entry { grid-template-columns: 6.5rem 1fr auto; padding-block: .55rem } .entry time { text-align: right }
.item { grid-template-columns: 1fr auto } .rule dl { gap: .1rem }
.holders { columns: 13rem; font-size: .8125rem } .wraps { white-space: normal }
.grant { grid-template-columns: 1fr 13rem 6rem } .grant > :last-child { justify-self: end }
.grant .button { min-height: 2rem; padding: 0 .7rem }
.tree, .tree ul { list-style: none; padding: 0 } .tree > li + li { border-top: 1px solid var(--line) }
.tree ul { margin-left: 1.5rem } .tree ul ul ul ul ul { margin-left: 0 }
.tree ul > li { position: relative; border-left: 1px solid var(--edge) }
.tree ul > li:last-child { border-color: transparent }
.tree ul > li::before { content: ""; position: absolute; left: -1px; width: .7rem; height: 1.5rem;
  border: solid var(--edge); border-width: 0 0 1px 1px }
.budget { display: block; max-width: 20rem }
.budget svg { display: block; width: 100%; height: .4rem; margin-top: .25rem; border-radius: 1rem; background: var(--line) }

.totals { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem }
.totals b { display: block; font-size: 1.5rem; font-weight: 650; letter-spacing: -.02em; line-height: 1.3 }
.totals svg { width: .6rem; height: .6rem; border-radius: 2px; margin-right: .4rem }
.permitted { fill: var(--permitted) } .denied { fill: var(--denied) } .let_through { fill: var(--let_through) }
.reserved { fill: var(--edge) }
.beside { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: inherit; align-items: start }
.sums td { padding-block: .3rem } .sums td + td { padding-left: .75rem; white-space: nowrap }
.chart { width: 100%; height: 11.5rem; overflow: visible }
.chart line { stroke: var(--line) } .chart text { fill: var(--muted); font-size: .72rem }
.chart .scale { paint-order: stroke; stroke: var(--card); stroke-width: 3px }
.chart .slot { fill: transparent } .chart g:hover .slot { fill: var(--sunk) }
summary { cursor: pointer; color: var(--muted); font-size: .8125rem } details > :not(summary) { margin-top: .5rem }
table { width: 100%; border-collapse: collapse; font-size: .8125rem; text-align: right }
tr > :first-child { text-align: left } tr + tr { border-top: 1px solid var(--line) }

@media (max-width: 74rem) {
  .top { grid-template-columns: auto 1fr; gap: 0 1rem; padding-top: .6rem }
  .top nav { grid-area: 2 / 1 / 3 / 3 } .top nav a { padding: .7rem 0 } }
@media (max-width: 62rem) {
  .columns { grid-template: none / 100% } .columns > aside { grid-area: auto } }
@media (max-width: 40rem) {
  main { padding-top: 1.25rem } h1 { font-size: 1.35rem }
  .tenant { flex-direction: column; align-items: start; gap: 0; font-size: .8125rem }
  .tenant > .muted { border: 0; padding: 0 }
  .top nav, .tabs:has(> :nth-child(6)) { display: grid; grid-template-columns: repeat(4, auto); gap: .2rem }
  .top nav { margin-block: .5rem } .top nav [aria-current] { background: var(--sunk); color: var(--accent) }
  .top nav a, .tabs a { flex: auto; margin: 0; padding: .55rem .2rem; border: 0; border-radius: 7px;
    font-size: .8125rem; text-align: center; white-space: nowrap }
  .top { gap: 0 .5rem } .account { font-size: .72rem; gap: .5rem } .account small { font-size: inherit }
  .account button, .account .button { padding: 0 .5rem }
  dl > div { grid-template-columns: 5.5rem 1fr } dl > div:has(.value), .claims dl > div { grid-template-columns: 100% }
  .request, .entry, .grant { grid-template-columns: 1fr auto } .request { grid-template-columns: auto 1fr auto }
  .row:not(.item) > .what { grid-area: 1 / 1 / 2 / -1 } .tree ul { margin-left: .9rem }
  .rule dl > div { grid-template-columns: 7rem 1fr }
  .filters { grid-template-columns: 1fr 1fr } .filters button { grid-column: 1 / -1; width: 100% }
  label > * { font-size: 1rem } .actions > button { flex: 1 40%; min-height: 2.9rem }
  .totals { gap: .5rem; justify-content: space-between } .totals small { font-size: .72rem }
  .chart .minor { display: none } .plain .body { padding: 1.25rem } }
`;
