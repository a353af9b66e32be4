// The reviewer's labels: keeping them free of contradictions, storing them, and writing them as a file.
// A *part* is what can be labelled: a text, a chat's turn, or one of their spans. Copies of an item share one label.

const data = JSON.parse(byId("data").textContent);
const [ACCEPTABLE, UNACCEPTABLE] = ["acceptable", "unacceptable"];

for (const [index, row] of data.rows.entries()) {
  Object.assign(row, { index, texts: row.texts ?? [], parts: [] });
  for (const text of row.texts) {
    for (const part of [text, ...(text.spans ?? [])]) {
      part.row = row;
      part.whole = text;
      row.parts.push(part);
    }
  }
}

const isFlagged = (judged) => judged.verdict === UNACCEPTABLE;
const hasPassed = (judged) => judged.verdict === ACCEPTABLE && !judged.review;
const canLabel = (part) => part.item !== undefined;
const sourceOf = (part) => data.passages[part.document ?? part.row.document];

// From an item of this page to {verdict, reason, row, effects}. `row` is the index of the row in which it was labelled,
// and `effects` lists each [item, before, after] of the other labels that it changed, whose `by` names it. It holds no text.
const labels = new Map();
const items = new Set(data.rows.flatMap((row) => row.parts.filter(canLabel).map((part) => part.item)));
let isStored = true;
const undoable = [];
// Each label is stored under its item, so it shows wherever that text does, and no other page's labels are touched.
const STORED_AS = "fairsay-label-";

const labelOf = (part) => labels.get(part.item);
const isLabelled = (part, verdict) => labelOf(part)?.verdict === verdict;

// An unacceptable text with a source is trained on as `unsupported`, unless it has another reason.
const usualReason = (part) => labelOf(part)?.reason ?? part.reason ?? (sourceOf(part) ? "unsupported" : null);
const confirmedReason = (part) => (isFlagged(part) ? (part.reason ?? usualReason(part)) : null);

function isCorrected(part) {
  const { verdict, reason } = labelOf(part) ?? {};
  return Boolean(verdict) && (verdict !== part.verdict || Boolean(part.reason && reason !== part.reason));
}

// The smallest parts of a row that did not pass.
const inDoubt = (row) => row.parts.filter((part) => !part.spans && canLabel(part) && !hasPassed(part));

// A row is done when all that did not pass has a label, its own or its text's. If all passed, all needs one.
function isDone(row) {
  const doubted = inDoubt(row);
  const needed = doubted.length ? doubted : row.parts.filter((part) => !part.spans && canLabel(part));
  return needed.length > 0 && needed.every((part) => labelOf(part) || labelOf(part.whole));
}

const addReason = (name) => name && !data.reasons.includes(name) && data.reasons.push(name);

function loadLabels() {
  labels.clear();
  try {
    for (const [key, stored] of Object.entries(localStorage)) {
      const item = key.slice(STORED_AS.length);
      if (key.startsWith(STORED_AS) && items.has(item)) labels.set(item, JSON.parse(stored));
    }
    takeOverNumberedLabels();
    for (const { reason } of labels.values()) addReason(reason);
  } catch {
    isStored = false;
  }
}

// An earlier release stored an input's labels as one list, by their parts' numbers. Its page can still show them.
function takeOverNumberedLabels() {
  const key = `fairsay-labels-${data.key}`;
  const stored = localStorage.getItem(key);
  if (!stored || localStorage.getItem(`${key}-taken`) === stored) return;
  for (const [number, [verdict, reason, row]] of JSON.parse(stored)) {
    const part = data.rows[row].parts.find((each) => each.number === number);
    if (part && !labelOf(part)) putLabel(part.item, { verdict, reason, row });
  }
  localStorage.setItem(`${key}-taken`, stored);
}

// Sets a label, or removes it if none is given.
function putLabel(item, label) {
  if (label) labels.set(item, label);
  else labels.delete(item);
  try {
    if (label) localStorage.setItem(STORED_AS + item, JSON.stringify(label));
    else localStorage.removeItem(STORED_AS + item);
  } catch {
    isStored = false;
  }
}

// Runs `edit(put)` as one step that can be undone. `put` takes what `putLabel` does.
function change(part, edit) {
  const before = new Map();
  edit((item, label) => {
    if (!before.has(item)) before.set(item, labels.get(item));
    putLabel(item, label);
  });
  undoable.push({ part, before });
}

// Returns the part at which the undone step was taken.
function undoChange() {
  const { part, before } = undoable.pop();
  before.forEach((label, item) => putLabel(item, label));
  return part;
}

// A text is acceptable exactly if all its spans are. Returns the spans whose labels contradict the text's.
function contradicting(text) {
  if (isLabelled(text, ACCEPTABLE)) return text.spans.filter((span) => isLabelled(span, UNACCEPTABLE));
  return labelOf(text) && text.spans.every((span) => isLabelled(span, ACCEPTABLE)) ? text.spans : [];
}

// Labels a part, and makes the other labels agree with it. Returns a message if that changed any.
// What its earlier label did to others is taken back first, unless they have been labelled since.
function setLabel(part, verdict, reason) {
  const messages = [];
  change(part, (put) => {
    const taken = (labelOf(part)?.effects ?? []).filter(([item, , after]) => isUntouched(item, after, part));
    for (const [item, before] of taken) put(item, before);
    if (taken.length && !verdict) messages.push(`Also took back what it did to ${counted(taken.length, "other label")}.`);

    const label = verdict && { verdict, reason, row: part.row.index };
    const effects = [];
    const affect = (other, after) => {
      effects.push([other.item, labelOf(other), after]);
      put(other.item, after);
    };
    put(part.item, label);
    if (part.spans && verdict === ACCEPTABLE) {
      // The checker judged these spans, so they are the corrections that it can learn from.
      const cleared = part.spans.filter((span) => (labelOf(span) ? isLabelled(span, UNACCEPTABLE) : !hasPassed(span)));
      for (const span of new Map(cleared.map((each) => [each.item, each])).values()) affect(span, { ...label, by: part.item });
      if (cleared.length) messages.push(`Also labelled ${counted(cleared.length, part.unit)} in it acceptable.`);
    } else if (part.spans && contradicting(part).length) {
      for (const span of part.spans) if (labelOf(span)) affect(span);
      messages.push(`Removed the labels that called every ${part.unit} in it acceptable.`);
    }
    for (const row of data.rows) {
      for (const text of row.texts.filter((each) => each.spans && contradicting(each).length)) {
        messages.push(
          `Removed the label “${labelOf(text).verdict}” from the whole text in row ${row.index + 1}, as its ${text.unit}s now contradict it.`,
        );
        affect(text);
      }
    }
    if (label && effects.length) put(part.item, { ...label, effects });
  });
  return messages.slice(0, 3).join(" ");
}

// Tells whether an item of this page is as a part's label left it.
const isUntouched = (item, after, part) => items.has(item) && (after ? labels.get(item)?.by === part.item : !labels.has(item));

// Each label with the part that it was given to, or else with the first that has its item, in the order of the file.
function labelledParts() {
  const parts = data.rows.flatMap((row) => row.parts.filter(labelOf));
  const chosen = new Map();
  for (const part of parts) {
    const isWhereGiven = labelOf(part).row === part.row.index && chosen.get(part.item)?.row !== part.row;
    if (!chosen.has(part.item) || isWhereGiven) chosen.set(part.item, part);
  }
  return parts.filter((part) => chosen.get(part.item) === part);
}

// A part as the checker saw it, with its label.
function record(part) {
  const { row, whole } = part;
  const { verdict: reviewed, reason } = labelOf(part);
  return {
    text: part.text ?? (part.at ? whole.given.slice(...inUnits(whole.given, part.at)) : whole.given),
    reviewed,
    reviewed_reason: reason ?? undefined,
    context: row.context,
    document: sourceOf(part),
    question: row.question,
    background: [data.passages[whole.background], part.earlier].filter(Boolean).join("\n") || undefined,
    cluster: row.cluster,
    row_id: row.id ?? String(row.index + 1),
  };
}

// JSON Lines in ASCII, so that no reader has to guess the encoding, and no character passes for the end of a line.
function labelsAsFile() {
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return labelledParts().map((part) => `${JSON.stringify(record(part)).replace(/[^ -~]/g, escaped)}\n`);
}

// Counts the clusters of each label for each head that `train` would fit, by the rules of training/reasons.py.
function lessons() {
  const parts = labelledParts();
  const isByReason = data.byReason || parts.some(sourceOf);
  const headOf = (part) => (isByReason ? (labelOf(part).reason ?? (sourceOf(part) ? "unsupported" : "other")) : "");
  const clusters = (chosen) => new Set(chosen.map((part) => part.row.cluster)).size;
  const [faulty, clean] = [UNACCEPTABLE, ACCEPTABLE].map((verdict) =>
    parts.filter((part) => isLabelled(part, verdict)),
  );
  return [...new Set(faulty.length ? faulty.map(headOf) : [""])].map((reason) => {
    const teaches = (part) => reason !== (sourceOf(part) ? "false" : "unsupported");
    const unacceptable = clusters(faulty.filter((part) => headOf(part) === reason && teaches(part)));
    const acceptable = clusters(clean.filter(teaches));
    return { reason, unacceptable, acceptable, isEnough: Math.min(unacceptable, acceptable) >= data.fewest };
  });
}
