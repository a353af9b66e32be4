// The list of rows: its filters, its order, its pages, the cursor and the keys.

const PAGE_SIZE = 25;
const VIEW_KEY = `fairsay-view-${data.key}`;
const UNFILTERED = { verdict: [], reason: [], review: [], search: "", progress: "", hide: false };

// A row counts for its own reason, and for that of each of its flagged spans.
const FACETS = {
  verdict: (row) => [row.verdict ?? "no verdict"],
  reason: (row) => [
    ...new Set(
      [row, ...row.parts]
        .filter(isFlagged)
        .map((judged) => judged.reason)
        .filter(Boolean),
    ),
  ],
  review: (row) => (row.review ? ["for review"] : []),
};
const PROGRESS = {
  open: (row) => row.parts.some(canLabel) && !isDone(row),
  labelled: (row) => row.parts.some(labelOf),
  corrected: (row) => row.parts.some(isCorrected),
};

const flaggedCount = (row) => row.parts.filter((part) => !part.spans && isFlagged(part)).length;
const logOdds = (score) => Math.log((score + 1e-9) / (1 - score + 1e-9));
const doubt = (row) =>
  -Math.min(
    99,
    ...scoresOf(row, row).map(([, score, threshold]) => Math.abs(logOdds(score) - logOdds(threshold ?? 0.5))),
  );

// Each order gives a row a number, and the highest comes first. Ties go by flagged spans, and then by the file's order.
const ORDERS = new Map([["Worst first", (row) => (row.texts.length ? severity(row) : -1)]]);
if (data.rows.some((row) => row.score !== undefined)) ORDERS.set("Least sure first", doubt);
if (data.rows.some((row) => row.parts.length > 1)) ORDERS.set("Most flagged sentences", flaggedCount);
for (const reason of new Set(Object.values(data.thresholds).flatMap(Object.keys))) {
  if (reason) ORDERS.set(`Highest score: ${reason}`, (row) => row.scores?.[reason] ?? -1);
}
ORDERS.set("Random sample", (row) => -(row.draw ?? 2 ** 32));
ORDERS.set("Order of the file", (row) => -row.index);

const view = { ...structuredClone(UNFILTERED), order: "Worst first", at: null }; // `at` is the cursor's row.
let listed = []; // The rows that pass the filters. Labelling leaves it alone, so that no row vanishes under the cursor.
let first = 0; // The place in `listed` of the page's first row.
let cards = new Map();
let cursor = null; // The part that the keys label. A row with no text has none.
let hasMoved = false; // Whether the reviewer has moved the cursor since the list was made.
let noticeTimer, searchTimer;

const foldedPassages = [];
function mentions(row, words) {
  const { id, question, context, history, messages, cells, texts, parts } = row;
  row.words ??= folded(
    [
      id,
      question,
      context,
      history,
      messages,
      cells,
      texts.map((text) => text.given),
      parts.map((part) => [part.explanation, part.error]),
    ]
      .flat(2)
      .join("\n"),
  );
  const passages = [row.document, ...parts.map((part) => part.found ?? part.document)].filter((index) => index !== undefined);
  return words.every(
    (word) =>
      row.words.includes(word) ||
      passages.some((index) => (foldedPassages[index] ??= folded(data.passages[index])).includes(word)),
  );
}

function list(keepPlace = false) {
  const words = folded(view.search).split(/\s+/).filter(Boolean);
  const fits = (row) =>
    Object.entries(FACETS).every(
      ([name, values]) => !view[name].length || values(row).some((value) => view[name].includes(value)),
    ) &&
    !(view.hide && hasPassed(row) && row.parts.every(hasPassed)) &&
    (!view.progress || PROGRESS[view.progress](row)) &&
    (!words.length || mentions(row, words));
  const ranked = data.rows.filter(fits).map((row) => [ORDERS.get(view.order)(row), flaggedCount(row), row]);
  listed = ranked.sort((one, other) => other[0] - one[0] || other[1] - one[1]).map(([, , row]) => row);
  for (const chip of byId("counts").querySelectorAll("button")) chip.ariaPressed = view[chip.name].includes(chip.value);
  const place = keepPlace ? Math.max(0, listed.indexOf(data.rows[view.at])) : 0;
  showPage(place);
  if (listed.length) choose(listed[place], undefined, place > 0);
  hasMoved = false;
}

function showPage(place) {
  first = place - (place % PAGE_SIZE);
  const rows = listed.slice(first, first + PAGE_SIZE);
  cursor = null;
  cards = new Map(rows.map((row) => [row, new Card(row, (part) => choose(row, part), label)]));
  byId("rows").replaceChildren(...[...cards.values()].map((card) => card.node));
  for (const card of cards.values()) card.showSource();
  byId("nothing").hidden = rows.length > 0;
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".range").textContent = rows.length
      ? `${number(first + 1)}–${number(first + rows.length)} of ${number(listed.length)}`
      : "0 rows";
    pager.querySelector(".previous").disabled = first === 0;
    pager.querySelector(".next").disabled = first + PAGE_SIZE >= listed.length;
  }
  refresh();
}

// Puts the cursor on a part of a row, by default on its worst text. With `scroll`, it is brought into view.
function choose(row, part = row.texts.length ? worst(row.texts) : null, scroll = false) {
  if (!cards.has(row)) showPage(listed.indexOf(row));
  const card = cards.get(row);
  const isNewRow = view.at !== row.index || !cursor;
  [cursor, view.at, hasMoved] = [part, row.index, true];
  if (part && part !== part.whole) card.showSpan(part);
  if (part) card.showSource(part);
  refresh();
  if (!scroll) return uncover(part);
  card.node.focus({ preventScroll: true });
  if (isNewRow) card.node.scrollIntoView({ block: card.node.offsetHeight > innerHeight * 0.8 ? "start" : "nearest" });
  if (part && (!isNewRow || row.parts.length > 1)) {
    const node =
      card.marks.get(part)?.[0] ?? (isNewRow ? card.panelOf(part).parentNode.firstChild : card.panelOf(part));
    node.scrollIntoView({ block: "nearest" });
  }
  uncover(part);
}

// Scrolls a span out from under its panel, which sticks to the bottom of the window.
function uncover(part) {
  const card = cards.get(part?.row);
  if (!card?.marks.has(part)) return;
  const [mark, panel] = [card.marks.get(part)[0], card.panelOf(part)].map((node) => node.getBoundingClientRect());
  if (mark.bottom <= panel.top || mark.right <= panel.left) return;
  const covered = mark.bottom + 16 - (innerHeight - panel.height);
  scrollBy(0, Math.max(0, Math.min(covered, mark.top - byId("bar").offsetHeight)));
}

function refresh() {
  for (const card of cards.values()) card.refresh(cursor);
  const done = labels.size ? data.rows.filter(isDone).length : 0;
  byId("tally").textContent =
    `${counted(labels.size, "label")} · ${number(done)} of ${counted(data.rows.length, "row")} done`;
  byId("undo").disabled = !undoable.length;
  byId("download").disabled = byId("forget").disabled = !labels.size;
  byId("unsaved").hidden = isStored;
  try {
    sessionStorage.setItem(VIEW_KEY, JSON.stringify(view));
  } catch {
    // Only the filters and the place are lost on a reload.
  }
}

function notify(message) {
  byId("notice").textContent = message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), 6000);
}

function label(part, verdict, reason) {
  if (!part || !canLabel(part)) return;
  notify(setLabel(part, verdict, reason));
  // A key may label a part that has been scrolled out of sight, and that must not go unseen.
  const { top, bottom } = cards.get(part.row).panelOf(part).getBoundingClientRect();
  choose(part.row, part, bottom < byId("bar").offsetHeight || top > innerHeight);
}

function undo() {
  if (!undoable.length) return;
  const part = undoChange();
  notify(part ? `Undid the change in row ${part.row.index + 1}.` : "The labels are back.");
  if (listed.includes(part?.row)) choose(part.row, part, true);
  else refresh();
}

function moveRow(step) {
  const row = listed[listed.indexOf(data.rows[view.at]) + step];
  if (row) choose(row, undefined, true);
}

function movePart(step) {
  if (!cursor) return;
  const { parts } = cursor.row;
  choose(cursor.row, parts.at((parts.indexOf(cursor) + step) % parts.length), true);
}

function moveToUnlabelled() {
  const start = listed.indexOf(data.rows[view.at]);
  const isOpen = (part) => !labelOf(part) && !labelOf(part.whole);
  const isAhead = (part) => !hasMoved || part.row.parts.indexOf(part) > part.row.parts.indexOf(cursor);
  // It ends where it started, with the parts of this row that lie before the cursor.
  for (let step = 0; listed.length && step <= listed.length; step++) {
    const row = listed[(start + step) % listed.length];
    const part = inDoubt(row).find((each) => isOpen(each) && (step || isAhead(each)));
    if (part) return choose(row, part, true);
  }
  notify("Everything in this list that did not pass has a label.");
}

function showReadiness() {
  const heads = lessons();
  const [enough, short] = [true, false].map((wanted) =>
    heads.filter((head) => head.isEnough === wanted).map((head) => head.reason),
  );
  const need = `${data.fewest} acceptable and ${data.fewest} unacceptable labels${heads[0].reason ? " for a reason" : ""}. The labels of one row count once, and in a file with many sources or contexts, so do those that share one.`;
  const scope = enough[0] ? ` The new checker will look for: ${enough.join(", ")}.` : "";
  const left = short.length ? ` It will leave out your labels for: ${short.join(", ")}. It needs ${need}` : "";
  byId("readiness").textContent = enough.length
    ? `There are enough labels to train on, and more make a better checker.${scope}${left}`
    : `There are still too few labels to train on. It needs ${need}`;
  byId("readiness").className = enough.length && !short.length ? "ready" : "warning";
  const cell = (count) =>
    element(
      "td",
      count < data.fewest ? "short" : "",
      count < data.fewest ? `${count} of ${data.fewest}` : number(count),
    );
  byId("lessons").replaceChildren(
    element(
      "tr",
      "",
      ["Reason", "Unacceptable", "Acceptable"].map((name) => element("th", "", name)),
    ),
    ...heads.map((head) =>
      element("tr", "", element("td", "", head.reason || "any"), cell(head.unacceptable), cell(head.acceptable)),
    ),
  );
}

function showNextStep() {
  if (!data.adapts) showReadiness();
  byId("next").showModal();
}

function download() {
  if (!labels.size) return;
  const href = URL.createObjectURL(new Blob(labelsAsFile(), { type: "application/jsonl" }));
  Object.assign(element("a"), { href, download: data.download }).click();
  showNextStep();
}

const KEYS = {
  j: () => moveRow(1),
  k: () => moveRow(-1),
  arrowright: () => movePart(1),
  arrowleft: () => movePart(-1),
  n: moveToUnlabelled,
  c: () => cursor?.verdict && label(cursor, cursor.verdict, confirmedReason(cursor)),
  a: () => label(cursor, ACCEPTABLE, null),
  u: () => cursor && label(cursor, UNACCEPTABLE, usualReason(cursor)),
  x: () => cursor && labelOf(cursor) && label(cursor),
  z: undo,
  d: download,
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
};
for (let digit = 1; digit <= 9; digit++) {
  KEYS[digit] = () =>
    cursor && reasonsFor(cursor)[digit - 1] && label(cursor, UNACCEPTABLE, reasonsFor(cursor)[digit - 1]);
}

function onKey(event) {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (target === byId("search")) {
    if (event.key === "Enter") target.blur();
    return;
  }
  if (target.matches("select")) {
    // Its letters choose among its options.
    if (event.key === "Escape") target.blur();
    return;
  }
  // On a keyboard without Latin letters, a key goes by its place.
  const key = /^[\0-\x7f]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const action = KEYS[key.toLowerCase()];
  if (!action || (event.shiftKey && key.startsWith("Arrow"))) return;
  event.preventDefault();
  action();
}

function showCounts() {
  const usualOrder = [UNACCEPTABLE, "no verdict", ACCEPTABLE];
  for (const [name, values] of Object.entries(FACETS)) {
    const counts = new Map();
    for (const value of data.rows.flatMap(values)) counts.set(value, (counts.get(value) ?? 0) + 1);
    const sorted = [...counts].sort((one, other) =>
      name === "verdict" ? usualOrder.indexOf(one[0]) - usualOrder.indexOf(other[0]) : other[1] - one[1],
    );
    const chips = sorted.map(([value, count]) => {
      const className = {
        verdict: value === "no verdict" ? "unjudged" : value,
        reason: UNACCEPTABLE,
        review: "unsure",
      }[name];
      const chip = button(`chip ${className}`, [element("b", "", number(count)), ` ${value}`], () => {
        view[name] = view[name].includes(value)
          ? view[name].filter((other) => other !== value)
          : [...view[name], value];
        list();
      });
      return Object.assign(chip, { name, value });
    });
    if (chips.length)
      byId("counts").append(
        Object.assign(element("div", "", element("h3", "", name), chips), {
          role: "group",
          ariaLabel: capitalized(name),
        }),
      );
  }
}

function showView() {
  for (const name of ["search", "order", "progress"]) byId(name).value = view[name];
  byId("hide").checked = view.hide;
}

function listen() {
  for (const name of ["order", "progress", "hide"]) {
    byId(name).onchange = ({ target }) => {
      view[name] = name === "hide" ? target.checked : target.value;
      list();
    };
  }
  byId("search").oninput = ({ target }) => {
    view.search = target.value;
    clearTimeout(searchTimer);
    searchTimer = setTimeout(list, data.rows.length > 1000 ? 200 : 0);
  };
  byId("reset").onclick = () => {
    Object.assign(view, structuredClone(UNFILTERED));
    showView();
    list();
  };
  for (const [name, step] of [
    ["previous", -PAGE_SIZE],
    ["next", PAGE_SIZE],
  ]) {
    for (const each of document.querySelectorAll(`.pager .${name}`))
      each.onclick = () => choose(listed[first + step], undefined, true);
  }
  for (const dialog of document.querySelectorAll("dialog"))
    dialog.querySelector(".close").onclick = () => dialog.close();
  for (const copy of document.querySelectorAll(".command button")) {
    copy.onclick = () => {
      getSelection().selectAllChildren(copy.previousSibling);
      // If the browser refuses, the command is at least selected.
      navigator.clipboard?.writeText(copy.previousSibling.textContent).catch(() => {});
    };
  }
  byId("undo").onclick = undo;
  byId("download").onclick = download;
  byId("show-next").onclick = showNextStep;
  byId("show-keys").onclick = KEYS["?"];
  byId("forget").onclick = () => {
    if (!confirm(`Remove this page’s ${counted(labels.size, "label")} from this browser?`)) return;
    change(null, (put) => [...labels.keys()].forEach((item) => put(item)));
    byId("next").close();
    refresh();
  };
  addEventListener("keydown", onKey);
  // A menu that was used with the mouse gives the keys back.
  let isPointing = false;
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, () => (isPointing = name === "pointerdown"));
  addEventListener("change", ({ target }) => isPointing && target.matches("select") && target.blur());
  addEventListener("beforeunload", (event) => !isStored && labels.size && event.preventDefault());
  addEventListener("storage", (event) => {
    // The page is open in another tab too.
    if (event.key && !items.has(event.key.slice(STORED_AS.length))) return;
    undoable.length = 0;
    loadLabels();
    refresh();
  });
}

loadLabels();
try {
  Object.assign(view, JSON.parse(sessionStorage.getItem(VIEW_KEY)));
} catch {
  // The page opens unfiltered.
}
byId("reading").open = !isNarrow();
history.scrollRestoration = "manual";
byId("order").append(...[...ORDERS.keys()].map((name) => new Option(name)));
showCounts();
// The file may have been checked again since, by a checker with other orders and reasons.
if (!ORDERS.has(view.order)) view.order = "Worst first";
for (const name in FACETS)
  view[name] = view[name].filter((value) => data.rows.some((row) => FACETS[name](row).includes(value)));
showView();
listen();
list(true);
