"use strict";
// Text from corpora and models only ever goes into text nodes.

const FILTERS = ["corpus", "checker", "result", "model", "strategy", "outcome"];
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const items = data.items.map(([corpus, text, gold, context, document, question]) => (
  { corpus, text, gold, context, document, question, verdicts: [] }
));
const verdicts = data.verdicts.map(([place, checker, verdict, outcome, score, contradicts, seen, traces]) => {
  const item = items[place];
  const [model, strategy, name, variant] = data.checkers[checker];
  const result = !verdict ? "no verdict" : !item.gold ? "no label" : verdict === item.gold ? "right" : "wrong";
  const row = { item, corpus: item.corpus, checker, model, strategy, name, variant, verdict, outcome, score, contradicts, seen, result, traces };
  item.verdicts.push(row);
  return row;
});
const CONTRADICTS = "contradicts its analysis";
// Choices of `result` that are no row's own. Errors are counted as on the leaderboard.
const RESULTS = new Map([
  ["errors", (row) => row.item.gold && row.verdict !== row.item.gold && !row.seen],
  [CONTRADICTS, (row) => row.contradicts],
]);
const number = (count) => count.toLocaleString("en");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function hideableText(text, label) {
  const node = element("p", "said");
  node.refresh = () => {
    const shown = byId("reveal").checked;
    node.classList.toggle("hidden", !shown);
    node.replaceChildren(label ? element("span", "note", `${label}: `) : "", shown ? text : "Text hidden.");
  };
  node.refresh();
  return node;
}

function tags(row) {
  const text = row.verdict ? `${row.result}: ${row.verdict}` : `no verdict: ${row.outcome}`;
  const kind = ["right", "wrong"].includes(row.result) ? row.result : "warn";
  return [element("span", `tag ${kind}`, text), " ", row.contradicts ? element("span", "tag warn", CONTRADICTS) : ""];
}

function card(row, chosen) {
  return element("div", row === chosen ? "card chosen" : "card",
    element("b", "", row.name),
    element("div", "note", `${row.model} ${row.variant}`),
    element("p", "", ...tags(row), row.score === null ? "" : element("span", "note", ` score ${row.score.toFixed(2)}`)),
    ...row.traces.filter(Boolean).map((text, index) => hideableText(text, row.traces.length > 1 && `trace ${index + 1}`)));
}

function about(item) {
  const given = ["context", "document", "question"].filter((name) => item[name]);
  return [...given.map((name) => hideableText(item[name], name)), element("p", "note", `Gold label: ${item.gold ?? "none"}`)];
}

function entry(row) {
  const { item } = row;
  const source = element("span", "note", ` ${item.corpus} · ${row.name} · ${row.model}`);
  const details = element("details", "", element("summary", "", ...tags(row), source, hideableText(item.text)));
  details.addEventListener("toggle", () => {
    details.append(...about(item), element("div", "cards", ...item.verdicts.map((other) => card(other, row))));
  }, { once: true });
  return details;
}

function pairEntry([first, second]) {
  return element("article", "", hideableText(first.item.text), ...about(first.item), element("div", "pair", card(first), card(second)));
}

// Returns a function that lists things a page at a time, in the elements whose ids start with the prefix.
function pagedList(prefix, size, noun, render) {
  const [rows, count, previous, next] = ["rows", "count", "previous", "next"].map((name) => byId(prefix + name));
  let all = [];
  let start = 0;
  function show(from) {
    start = from;
    const page = all.slice(start, start + size);
    rows.replaceChildren(...page.map(render));
    count.textContent = page.length ? `${start + 1}–${start + page.length} of ${number(all.length)} ${noun}s` : `No ${noun} matches.`;
    previous.disabled = start === 0;
    next.disabled = start + size >= all.length;
  }
  previous.addEventListener("click", () => show(start - size));
  next.addEventListener("click", () => show(start + size));
  return (things) => {
    all = things;
    show(0);
  };
}

function checkerOptions(rows) {
  const present = new Set(rows.map((row) => row.checker));
  return Object.entries(data.checkers).filter(([id]) => present.has(id)).map(([id, [model, , name, variant]]) => (
    new Option([name, model, variant, id].filter(Boolean).join(" · "), id)
  ));
}

function options(name) {
  if (name === "checker") return checkerOptions(verdicts);
  const values = [...new Set(verdicts.map((row) => row[name]))].sort();
  if (name === "result") values.push(...[...RESULTS.keys()].filter((choice) => verdicts.some(RESULTS.get(choice))));
  return values.map((value) => new Option(value, value));
}

// The explorer.

const listVerdicts = pagedList("", 25, "verdict", entry);

function filter() {
  const wanted = FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  const words = byId("search").value.trim().toLowerCase();
  const fits = (row, name, value) => (name === "result" && RESULTS.has(value) ? RESULTS.get(value)(row) : row[name] === value);
  const searchText = (row) => (row.searchText ??= [row.item.text, row.item.context, ...row.traces].join("\n").toLowerCase());
  listVerdicts(verdicts.filter((row) => (
    wanted.every(([name, value]) => fits(row, name, value)) && (!words || searchText(row).includes(words))
  )));
}

function showErrors({ corpus, checker }) {
  const chosen = { corpus, checker, result: "errors" };
  for (const name of [...FILTERS, "search"]) {
    const value = chosen[name] ?? "";
    byId(name).value = value;
    // A sample may lack the choice. Then nothing must match, rather than everything.
    if (byId(name).value !== value) byId(name).append(new Option(value, value, false, true));
  }
  filter();
}

for (const name of FILTERS) {
  byId(name).append(...options(name));
  byId(name).addEventListener("change", filter);
}
byId("search").addEventListener("input", filter);
filter();

// Two checkers side by side.

const listPairs = pagedList("pair-", 10, "item", pairEntry);

function compare() {
  const [corpus, first, second] = ["pair-corpus", "first", "second"].map((id) => byId(id).value);
  const shared = items.filter((item) => item.corpus === corpus)
    .map((item) => [first, second].map((id) => item.verdicts.find((row) => row.checker === id && !row.seen)))
    .filter((pair) => pair.every(Boolean));
  const differing = shared.filter(([a, b]) => a.verdict !== b.verdict);
  const right = (side) => number(differing.filter((pair) => pair[side].result === "right").length);
  const wins = differing.some(([a]) => a.item.gold) ? ` Of those, A is right on ${right(0)} and B on ${right(1)}.` : "";
  const summary = `They differ on ${number(differing.length)} of ${number(shared.length)} shared items.${wins}`;
  byId("pair-summary").textContent = first === second ? "Choose two different checkers." : summary;
  listPairs(differing);
}

// Offers the corpus's checkers, and keeps those asked for where it has them.
function showPair({ corpus, first, second }) {
  byId("pair-corpus").value = corpus;
  const rows = verdicts.filter((row) => row.corpus === corpus);
  for (const [side, [id, wanted]] of Object.entries({ first, second }).entries()) {
    const choices = checkerOptions(rows);
    byId(id).replaceChildren(...choices);
    byId(id).value = (choices.find((choice) => choice.value === wanted) ?? choices[side] ?? choices[0])?.value;
  }
  compare();
}

byId("pair-corpus").append(...options("corpus"));
byId("pair-corpus").addEventListener("change", () => (
  showPair({ corpus: byId("pair-corpus").value, first: byId("first").value, second: byId("second").value })
));
for (const id of ["first", "second"]) byId(id).addEventListener("change", compare);
showPair(document.querySelector("a[data-first]")?.dataset ?? { corpus: byId("pair-corpus").value });

// The links and switches of the whole page.

for (const link of document.querySelectorAll("a[data-corpus]")) {
  link.addEventListener("click", () => (link.dataset.first ? showPair : showErrors)(link.dataset));
}
const reveals = document.querySelectorAll(".reveal");
for (const box of reveals) {
  box.addEventListener("change", () => {
    const { top } = box.getBoundingClientRect();
    for (const other of reveals) other.checked = box.checked;
    document.querySelectorAll(".said").forEach((node) => node.refresh());
    scrollBy(0, box.getBoundingClientRect().top - top); // Texts above the box have changed their height.
  });
}
