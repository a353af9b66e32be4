"use strict";
// Showing users' text. It only ever goes into text nodes. The page's scripts are joined into one, starting with this.

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalized = (words) => words[0].toUpperCase() + words.slice(1);

// A child that is missing, false or empty is left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const button = (className, words, onclick) => Object.assign(element("button", className, words), { onclick });

// Python's offsets count code points, and JavaScript's count UTF-16 units. Converts ascending offsets.
function inUnits(text, offsets) {
  let [units, points] = [0, 0];
  return offsets.map((offset) => {
    for (; points < offset; points++) units += text.codePointAt(units) > 0xffff ? 2 : 1;
    return units;
  });
}

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const NOT_PROSE = /[\u2066-\u2068][^\u2066-\u2069]*\u2069|(?:https?:\/\/|@)\S+/gu;

// Goes by the share of words. `dir="auto"` goes by the first letter, and an Arabic answer may start with a Latin name.
function direction(text, otherwise) {
  if (/^[\u200e\u200f\u061c]/.test(text)) return text[0] === "\u200e" ? "ltr" : "rtl";
  const words = text
    .slice(0, 2000)
    .replace(NOT_PROSE, " ")
    .split(/\s+/)
    .filter((word) => /\p{L}/u.test(word));
  if (!words.length) return otherwise;
  return words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= 0.4 * words.length ? "rtl" : "ltr";
}

// A control character becomes its escape. Direction marks stay as they are, and act only within their line.
const visible = (text) =>
  text.replace(
    /[\0-\x08\x0e-\x1f\x7f-\x9f]/g,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );

const inline = (text) => Object.assign(element("bdi", "", visible(text)), { dir: direction(text, "ltr") });

// Lays a text out in lines, each in its own direction.
// `wrap(words, index, line)` gives the node for a piece of `stretches[index]`.
function prose(text, stretches = [], wrap = null) {
  const cuts = inUnits(text, stretches.flat());
  const node = element("div", "prose");
  const usual = direction(text, "ltr");
  let end = 0;
  let passed = 0; // After an odd number of cuts, we are inside a stretch.
  for (const { 0: words, index: start } of text.matchAll(/[^\n\r\v\f\u2028\u2029]+/g)) {
    const line = Object.assign(element("p"), { dir: direction(words, usual) });
    if (end && text.slice(end, start).replaceAll("\r\n", "\n").length > 1) line.className = "apart";
    end = start + words.length;
    for (let at = start; at < end;) {
      while (cuts[passed] <= at) passed++;
      const until = Math.min(cuts[passed] ?? end, end);
      const piece = visible(text.slice(at, until));
      line.append(passed % 2 ? wrap(piece, (passed - 1) / 2, line) : piece);
      at = until;
    }
    node.append(line);
  }
  return node;
}

// A search ignores case, accents, vowel signs and direction marks.
const folded = (text) =>
  (/[^\0-\x7f]/.test(text) ? text.normalize("NFKD").replace(/[\p{Mn}\p{Cf}]/gu, "") : text).toLowerCase();
