// A row as a card: its texts, a panel with the verdict and the buttons for each, and its source.

const OUTCOMES = {
  error: "The call to the model failed.",
  inconclusive: "The model did not decide.",
  unparsed: "The model’s reply could not be read as a verdict.",
  refused: "The model refused to answer.",
  filtered: "The provider’s content filter withheld the reply.",
  truncated: "The reply reached its limit of tokens before it gave a verdict.",
  empty: "There was nothing to judge, or the model’s reply was empty.",
  too_long: "The text is too long for the model.",
};

const isNarrow = () => matchMedia("(max-width: 56rem)").matches; // As in the style.
const tone = (judged) =>
  hasPassed(judged) || isFlagged(judged) ? judged.verdict : judged.verdict ? "unsure" : "unjudged";
const shownScore = (score) => score.toFixed(score > 0.99 && score < 1 ? 3 : 2);
const note = (...children) => element("p", "note", ...children);
const captioned = (caption, text, className = "given") =>
  element("div", className, element("h3", "", caption), prose(text));

// Higher is worse: unacceptable, then no verdict, then for review, and each by score.
const severity = (judged) =>
  2 * ["acceptable", "unsure", "unjudged", "unacceptable"].indexOf(tone(judged)) + (judged.score ?? -0.5);
const worst = (parts) => parts.reduce((one, other) => (severity(other) > severity(one) ? other : one));

// `false` is for a text without a source, and `unsupported` for one with a source.
const reasonsFor = (part) => data.reasons.filter((reason) => reason !== (sourceOf(part) ? "false" : "unsupported"));

const NEW_REASON = "+"; // No reason has this name.

// Asks the reviewer to name a reason of their own. Returns null if they give up.
function askForReason(problem = "") {
  const typed = prompt(`${problem}Name the reason in a word or two, such as “spam”.`);
  const name = typed?.trim().toLowerCase();
  if (!name) return null;
  if (!/^\p{L}[\p{L}\p{M}\p{N} _-]{0,39}$/u.test(name) || data.notReasons.includes(name.replace(/[ _-]/g, "")))
    return askForReason(`“${typed}” cannot be a reason. `);
  addReason(name);
  return name;
}

// Each of a verdict's scores as [reason, score, threshold]. A second checker's verdict does not follow the thresholds.
function scoresOf(judged, row) {
  const thresholds = row.escalated ? {} : { ...data.thresholds.document, ...data.thresholds[row.kind] };
  const scores = judged.scores ?? (judged.score === undefined ? {} : { "": judged.score });
  return Object.entries(scores).map(([reason, score]) => [reason, score, thresholds[reason]]);
}

function tags(judged) {
  const verdict = judged.verdict
    ? [capitalized(judged.verdict), judged.reason].filter(Boolean).join(": ")
    : `No verdict: ${judged.outcome.replace("_", " ")}`;
  return [
    element("span", `tag ${judged.verdict ?? "unjudged"}`, verdict),
    judged.review && element("span", "tag unsure", "For review"),
  ];
}

function meter([reason, score, threshold], judged) {
  const [filled, tick] = [element("span", "filled"), threshold !== undefined && element("span", "tick")];
  filled.style.width = `${100 * score}%`;
  if (tick) tick.style.left = `${100 * threshold}%`;
  const isPast = tick ? score > threshold : isFlagged(judged);
  return element(
    "span",
    `meter ${isPast ? tone(judged) : ""}`,
    element("span", "", reason || "score"),
    element("b", "", shownScore(score)),
    element("span", "track", filled, tick),
  );
}

function cause(part) {
  const known = part.error ?? (part.outcome === "error" && data.problem);
  return element(
    "div",
    "cause",
    canLabel(part) && OUTCOMES[part.outcome],
    known && prose(known),
    !canLabel(part) && note("A checker cannot learn from it, so it takes no label."),
  );
}

function nameOf(part) {
  const { whole } = part;
  if (part !== whole) return `${capitalized(whole.unit)} ${whole.spans.indexOf(part) + 1} of ${whole.spans.length}`;
  return whole.turn !== undefined ? (whole.spans ? "Whole turn" : "This turn") : whole.spans ? "Whole text" : "";
}

// Cuts a span where the words at fault start and end, if they are not all of it.
function piecesOf(span) {
  const cuts = [span.at[0], ...(String(span.words) === String(span.at) ? [] : (span.words ?? []).flat()), span.at[1]];
  return cuts.slice(1).map((end, index) => ({ span, at: [cuts[index], end], isAtFault: index % 2 === 1 }));
}

class Card {
  // `choose(part)` moves the cursor to a part, or by default to the row's worst text,
  // and `label(part, verdict, reason)` sets or removes a label.
  constructor(row, choose, label) {
    Object.assign(this, { row, choose, label, marks: new Map(), panels: new Map() });
    const hasSource = row.document !== undefined || row.parts.some((part) => (part.found ?? part.document) !== undefined);
    this.source = hasSource && element("div", "scrolls");
    this.state = element("span", "state");
    this.node = element(
      "article",
      `${tone(row)} ${hasSource ? "sourced" : "plain"}`,
      this.header(),
      element("div", "texts", this.conversation()),
      hasSource && this.aside(),
    );
    this.node.id = `row-${row.index + 1}`;
    this.node.tabIndex = -1;
    this.node.onclick = () => this.hasCursor || choose();
    for (const text of row.texts) if (text.spans && !text.spans.every(hasPassed)) this.showSpan(worst(text.spans));
    this.refresh();
  }

  header() {
    const { row } = this;
    const flagged = row.parts.filter((part) => part !== part.whole && isFlagged(part));
    const facts = [
      row.score !== undefined && `score ${shownScore(row.score)}`,
      flagged.length && `${counted(flagged.length, flagged[0].whole.unit)} flagged`,
      row.escalated && "asked the second checker",
    ];
    const name = element(
      "h2",
      "",
      `Row ${row.index + 1}`,
      row.id && [element("span", "quiet", " id "), inline(row.id)],
    );
    return element(
      "header",
      "",
      name,
      tags(row),
      element("span", "quiet", facts.filter(Boolean).join(" · ")),
      this.state,
      this.cells(),
    );
  }

  conversation() {
    const { row } = this;
    if (!row.texts.length) return note("This row has no text to judge.");
    const message = ([role, words]) =>
      words
        ? captioned(role, words, `message ${role}`)
        : element("div", `message ${role}`, element("h3", "", role), note("No words, such as a call to a tool."));
    const answers = row.texts.values();
    const background = !row.history && !row.messages && data.passages[row.texts[0].background];
    const before = [
      row.question && captioned("Question", row.question),
      row.context && captioned("Context", row.context),
      background && captioned("Before the text", background),
      ...(row.history ?? []).map(message),
    ].filter(Boolean);
    const caption =
      row.history || row.messages ? "assistant" : row.question ? "Answer" : before.length || this.source ? "Text" : "";
    return [
      ...before,
      ...(row.messages ?? [null]).map((each) => (each ? message(each) : this.text(answers.next().value, caption))),
    ];
  }

  text(text, caption) {
    const pieces = (text.spans ?? (text.words ? [text] : [])).flatMap(piecesOf);
    const words = prose(
      text.given,
      pieces.map(({ at }) => at),
      (piece, index, line) => {
        const { span, isAtFault } = pieces[index];
        const shown = isAtFault ? element("strong", "", piece) : piece;
        if (!text.spans) return shown;
        const begun = this.marks.get(span)?.at(-1);
        if (begun !== line.lastChild) return this.mark(span, shown);
        begun.append(shown);
        return begun;
      },
    );
    words.classList.add("text");
    const said = element(
      "div",
      `said ${caption === "assistant" ? "message" : ""}`,
      caption && element("h3", "", text.role ?? caption),
      words,
    );
    if (!text.spans) said.onclick = () => this.choose(text);
    const panel = this.panel(text);
    this.panels.set(text, { whole: panel });
    return element("section", `judged ${text.spans ? "split" : ""}`, said, panel);
  }

  mark(span, piece) {
    const node = element(hasPassed(span) ? "span" : "mark", `span ${tone(span)}`, piece);
    node.onclick = () => this.choose(span);
    if (!hasPassed(span)) {
      Object.assign(node, { tabIndex: 0, role: "button" });
      node.onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), this.choose(span));
    }
    this.marks.set(span, [...(this.marks.get(span) ?? []), node]);
    return node;
  }

  panel(part) {
    const name = nameOf(part);
    const details = part.spans
      ? []
      : [
          part.verdict &&
            element(
              "div",
              "meters",
              scoresOf(part, this.row).map((score) => meter(score, part)),
            ),
          !part.verdict && cause(part),
          part.explanation &&
            captioned(
              part.afterwards ? "Explained after the verdict, as a second opinion" : "Explanation",
              part.explanation,
              "explanation",
            ),
          this.quotation(part),
        ];
    const heading =
      name &&
      element("div", "heading", element("b", "", name), (part !== part.whole || part.turn !== undefined) && tags(part));
    const node = element(
      "div",
      `panel ${part === part.whole ? "of-text" : "of-span"}`,
      heading,
      details,
      canLabel(part) && this.buttons(part),
    );
    Object.assign(node, { subject: part, role: "group", ariaLabel: name || "Text" });
    node.onclick = () => this.choose(part);
    node.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && this.choose(part));
    return node;
  }

  // On a narrow screen the source cannot stand beside the text, so the panel quotes the passage.
  quotation(part) {
    const source = sourceOf(part);
    const passage = part.closest ? source.slice(...inUnits(source, part.closest)) : data.passages[part.found];
    return passage && captioned(part.closest ? "Closest passage" : "Passages found", passage, "quotation");
  }

  buttons(part) {
    const press = (verdict, reason) => () =>
      isLabelled(part, verdict) ? this.label(part) : this.label(part, verdict, reason);
    const confirm = button("confirm", "Confirm", () => this.label(part, part.verdict, confirmedReason(part)));
    confirm.disabled = !part.verdict;
    const reasons = element(
      "select",
      "",
      new Option("Reason…", ""),
      new Option("New reason…", NEW_REASON),
    );
    reasons.ariaLabel = "Reason";
    reasons.onchange = () => {
      const reason = reasons.value === NEW_REASON ? askForReason() : reasons.value;
      if (reason === null) return refresh();
      this.label(part, UNACCEPTABLE, reason || (sourceOf(part) ? "unsupported" : null));
    };
    return element(
      "div",
      "buttons",
      confirm,
      button(ACCEPTABLE, "Acceptable", press(ACCEPTABLE, null)),
      button(UNACCEPTABLE, "Unacceptable", press(UNACCEPTABLE, usualReason(part))),
      reasons,
    );
  }

  aside() {
    this.sourceCaption = element("summary");
    const narrowed =
      this.row.narrowed &&
      note("This source is so long that the model read only the passages closest to each sentence.");
    const node = element("details", "source", this.sourceCaption, narrowed, this.source);
    node.open = !isNarrow();
    node.ontoggle = () => this.scrollToPassage();
    return element("aside", "", node);
  }

  cells() {
    const { cells, texts } = this.row;
    if (!cells) return null;
    const node = element("details", "cells", element("summary", "", counted(cells.length, "other column")));
    node.open = !texts.length;
    node.append(
      element(
        "dl",
        "",
        cells.flatMap(([name, cell]) => [element("dt", "", inline(name)), element("dd", "", prose(cell))]),
      ),
    );
    return node;
  }

  // A text shows the panel of one span at a time.
  showSpan(span) {
    const panels = this.panels.get(span.whole);
    if (panels.span?.subject === span) return;
    panels.span?.remove();
    panels.span = this.panel(span);
    panels.whole.before(panels.span);
  }

  // Shows the passage of a part, or by default of the worst one.
  showSource(chosen) {
    if (!this.source) return;
    const smallest = this.row.parts.filter((part) => !part.spans);
    const part = chosen?.spans
      ? (this.panels.get(chosen).span?.subject ?? worst(chosen.spans))
      : (chosen ?? worst(smallest));
    if (part === this.sourced) return;
    this.sourced = part;
    const source = part.found === undefined ? sourceOf(part) : undefined;
    const name = part === part.whole ? "the text" : nameOf(part).split(" of ")[0].toLowerCase();
    const about = source
      ? part.closest && `the passage closest to ${name} is marked`
      : part.found !== undefined && `the passages found for ${name}`;
    this.sourceCaption.replaceChildren(
      element("h3", "", "Source"),
      about ? element("span", "quiet", ` · ${about}`) : "",
    );
    const words = source ?? data.passages[part.found] ?? "";
    this.source.replaceChildren(
      prose(words, part.closest ? [part.closest] : [], (piece) => element("mark", "passage", piece)),
    );
    this.scrollToPassage();
  }

  scrollToPassage() {
    const passage = this.source.querySelector(".passage");
    this.source.scrollTop = passage ? passage.offsetTop - 32 : 0;
  }

  panelOf(part) {
    return this.panels.get(part.whole)[part === part.whole ? "whole" : "span"];
  }

  // Shows the labels, and which part has the cursor.
  refresh(cursor) {
    this.hasCursor = cursor?.row === this.row;
    const panels = [...this.panels.values()].flatMap(Object.values);
    for (const [span, nodes] of this.marks) {
      for (const node of nodes) {
        node.dataset.label = labelOf(span)?.verdict ?? "";
        node.classList.toggle(
          "shown",
          panels.some((panel) => panel.subject === span),
        );
        node.classList.toggle("cursor", span === cursor);
      }
      nodes.at(-1).classList.add("last");
    }
    for (const panel of panels) {
      const { verdict, reason } = labelOf(panel.subject) ?? {};
      panel.classList.toggle("cursor", panel.subject === cursor);
      for (const each of panel.querySelectorAll("button:not(.confirm)")) each.ariaPressed = each.className === verdict;
      const reasons = panel.querySelector("select");
      if (!reasons) continue;
      const listed = reasonsFor(panel.subject);
      for (const name of [...listed, reason]) {
        if (!name || [...reasons.options].some((option) => option.value === name)) continue;
        reasons.add(new Option(`${listed.indexOf(name) + 1 || ""} ${name}`.trim(), name), reasons.length - 1);
      }
      reasons.value = reason ?? "";
    }
    const { parts } = this.row;
    const done = parts.some(isCorrected) ? "✎ Corrected" : "✓ Confirmed";
    this.state.textContent = isDone(this.row) ? done : parts.some(labelOf) ? "Partly labelled" : "";
  }
}
