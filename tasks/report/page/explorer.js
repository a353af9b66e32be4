"use strict";
// Text from corpora and models only ever goes into text nodes.

const PAGE_SIZE = 25;
const FILTERS = ["model", "corpus", "strategy", "outcome", "result"];
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const items = data.items.map(([corpus, text, gold, context, document, question]) => (
  { corpus, text, gold, context, document, question, verdicts: [] }
));
const verdicts = data.verdicts.map(([place, checker, verdict, outcome, score, contradicts, traces]) => {
  const item = items[place];
  const [model, strategy, name, variant] = data.checkers[checker];
  const result = !verdict ? "no verdict" : !item.gold ? "no label" : verdict === item.gold ? "right" : "wrong";
  const row = { item, corpus: item.corpus, model, strategy, name, variant, verdict, outcome, score, contradicts, result, traces };
  item.verdicts.push(row);
  return row;
});
const CONTRADICTS = "contradicts its analysis";
let matches = verdicts;
let start = 0;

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
  const text = row.verdict ? `${row.result}: ${row.verdict}` : row.outcome;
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

function entry(row) {
  const { item } = row;
  const about = element("span", "note", ` ${item.corpus} · ${row.name} · ${row.model}`);
  const details = element("details", "", element("summary", "", ...tags(row), about, hideableText(item.text)));
  details.addEventListener("toggle", () => {
    const given = ["context", "document", "question"].filter((name) => item[name]);
    details.append(
      ...given.map((name) => hideableText(item[name], name)),
      element("p", "note", `Gold label: ${item.gold ?? "none"}`),
      element("div", "cards", ...item.verdicts.map((other) => card(other, row))));
  }, { once: true });
  return details;
}

function show(from) {
  start = from;
  const page = matches.slice(start, start + PAGE_SIZE);
  byId("rows").replaceChildren(...page.map(entry));
  const total = matches.length.toLocaleString("en");
  byId("count").textContent = page.length ? `${start + 1}–${start + page.length} of ${total} verdicts` : "No verdict matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_SIZE >= matches.length;
}

function filter() {
  const wanted = FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  const words = byId("search").value.trim().toLowerCase();
  const fits = (row, name, value) => (name === "result" && value === CONTRADICTS ? row.contradicts : row[name] === value);
  const searchText = (row) => (row.searchText ??= [row.item.text, row.item.context, ...row.traces].join("\n").toLowerCase());
  matches = verdicts.filter((row) => (
    wanted.every(([name, value]) => fits(row, name, value)) && (!words || searchText(row).includes(words))
  ));
  show(0);
}

for (const name of FILTERS) {
  const values = [...new Set(verdicts.map((row) => row[name]))].sort();
  if (name === "result" && verdicts.some((row) => row.contradicts)) values.push(CONTRADICTS);
  byId(name).append(...values.map((value) => new Option(value, value)));
  byId(name).addEventListener("change", filter);
}
byId("search").addEventListener("input", filter);
byId("reveal").addEventListener("change", () => document.querySelectorAll(".said").forEach((node) => node.refresh()));
byId("previous").addEventListener("click", () => show(start - PAGE_SIZE));
byId("next").addEventListener("click", () => show(start + PAGE_SIZE));
filter();
