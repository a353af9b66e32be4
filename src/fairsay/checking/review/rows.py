"""Checked rows as the data of the review page. Offsets count characters, as those of a result do."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.seen import item_key
from fairsay.checkers.spans.items import spans_of
from fairsay.checkers.strategies.sources import closest_passage
from fairsay.checkers.strategies.steps import RETRIEVAL, passages
from fairsay.checking.review.sample import draw
from fairsay.core.citations import as_given
from fairsay.core.cleaning import storable
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import ANY_QUESTION, FEWEST, UNSUPPORTED, Item
from fairsay.files.columns import ID_NAME, Text
from fairsay.files.roles import Roles
from fairsay.files.sheet import Sheet, as_text, is_blank, plain_name
from fairsay.files.transcripts import read_chat

Result = dict[str, Any]
Data = dict[str, Any]

FEWEST_SOURCES = 5 * FEWEST  # With fewer, a fit could hardly get enough clusters if each source were one.
_NO_PASSAGE = passages("[]")


class ReviewRows:
    """Describes rows for the page. A *part* is what a reviewer can label: a text, a chat's turn or a sentence.

    A label belongs to a part's `item`, which is a hash of its words and of all that they were judged with.
    """

    def __init__(
        self, sheet: Sheet, roles: Roles, texts: Sequence[Sequence[Text]], checkers: Sequence[Checker]
    ) -> None:
        self.numbers: dict[tuple[str, str | None], int] = {}  # By which an earlier release's page stored labels.
        self.passages: dict[str, int] = {}  # Sources and backgrounds, which many parts share, with their numbers.
        self._sheet, self._roles = sheet, roles
        self._checkers = {checker.kind: checker for checker in checkers}
        self._id = _id_column(sheet)
        self._document: str | None = None  # The source of the current row, unless its turns have their own.
        self._has_many_sources = len({_shared(row[0].item) for row in texts if row} - {None}) >= FEWEST_SOURCES
        self._cluster_column = next(
            (at for at, name in enumerate(sheet.columns) if plain_name(name) == "cluster"), None
        )
        self._searches = any(leaf.chain[0].stage == RETRIEVAL for checker in checkers for leaf in checker.leaves())

    def row(self, index: int, texts: Sequence[Text], result: Result) -> Data:
        """Describe a row: its verdict, its texts, what stands around them, and its other cells."""
        cells = self._sheet.rows[index]
        row = _judged(result) | {
            "id": self._id is not None and as_text(cells[self._id]),
            "escalated": result.get("escalated"),
            "narrowed": result.get("source_narrowed"),
            "cells": self._other_cells(cells, texts),
        }
        if not texts:
            return _filled(row)
        first, history = texts[0], self._roles.columns.get("history")
        item, answers = first.item, {text.turn for text in texts}
        self._document = item.document if all(text.item.document == item.document for text in texts) else None
        spans: dict[int | None, list[Result]] = {turn: [] for turn in answers}
        for span in result.get("spans") or [result | {"start": 0, "end": len(first.given)}]:
            spans[span.get("turn")].append(span)
        return _filled(
            row
            | {
                "kind": item.kind,
                "draw": draw(item),
                "cluster": self._cluster(cells, texts),
                "context": item.context,
                "question": item.question != ANY_QUESTION and item.question,
                "document": self._number(self._document),
                "history": history and [message.shown for message in read_chat(history.cell(cells))],
                "messages": [None if turn in answers else message for turn, message in enumerate(first.messages)],
                "texts": [self._text(text, spans[text.turn], result) for text in texts],
            }
        )

    def _text(self, text: Text, spans: Sequence[Result], result: Result) -> Data:
        """Describe a text. If it has several spans, each is a part too. A single span is the text itself."""
        given, checker = storable(text.given), self._checkers[text.item.kind]
        about = {"given": given, "turn": text.turn, "background": self._number(text.item.background)}
        if text.problem:
            role = text.messages[text.turn][0] if text.turn is not None else None
            return _filled(about | _judged(spans[0]) | {"role": role, "error": text.problem})
        whole = replace(text.item, text=given)
        split = {place["start"]: item for place, item in spans_of(whole, checker.unit)} if checker.unit else {}
        parts = [self._part(span, split.get(span["start"], text.item), text, result) for span in spans]
        if len(parts) == 1:
            return _filled(about | parts[0])
        judged = result if text.turn is None else max(spans, key=_severity)  # A turn is as bad as its worst span.
        read = (
            _apart(span)[1] for span, part in zip(spans, parts, strict=True) if "document" in part and "found" in part
        )
        found = "\n".join(dict.fromkeys(read))
        itself = self._item(text.item, given, text, found)
        return _filled(about | _judged(judged) | itself | {"unit": checker.unit, "spans": parts})

    def _part(self, span: Result, item: Item, text: Text, result: Result) -> Data:
        """Describe a span with its verdict, its explanation, and the passage that it was set against."""
        explanation, found = _apart(span) if self._searches and item.kind == "claim" else (span["explanation"], "")
        # A head that reads a collection's passages is trained as one that reads a document.
        is_source = UNSUPPORTED in self._checkers[item.kind].scored_reasons
        given = text.given[span["start"] : span["end"]]
        part = _judged(span) | self._item(item, given, text, found if is_source else "")
        if item.document:
            closest = span.get("source") or closest_passage(item.document, item.text)
            if closest and (start := item.document.find(closest)) >= 0:
                part["closest"] = [start, start + len(closest)]
        return _filled(
            part
            | {
                "at": [span["start"], span["end"]],
                "words": [[word["start"], word["end"]] for word in span.get("words", [])],
                "found": self._number(found),
                "explanation": explanation,
                "afterwards": bool(explanation) and "explained_after_verdict" in result and not result.get("escalated"),
                "error": span["verdict"] is None and span.get("error"),
            }
        )

    def _item(self, item: Item, given: str, text: Text, found: str) -> Data:
        """Give what the download needs of a part, where that is not what its text and its row have."""
        document, question = found or item.document, None if item.question == ANY_QUESTION else item.question
        source = document and as_given(document)  # A label must outlive any change in how passages are numbered.
        copies = item_key(item.text, item.context, source, item.background or ""), question and item_key(question)
        return {
            "item": digest(item.text, item.context, source, question, item.background, length=20),
            "number": self.numbers.setdefault(copies, len(self.numbers)),
            "text": item.text != given and item.text,
            "earlier": (item.background or "").removeprefix(text.item.background or "").removeprefix("\n"),
            "document": self._number(document if document != self._document else None),
        }

    def _cluster(self, cells: Sequence[Any], texts: Sequence[Text]) -> str:
        """Name the group whose labels stay in one fold: the user's own, that of a source or context, or the row."""
        if self._cluster_column is not None and (own := as_text(cells[self._cluster_column]).strip()):
            return own
        shared = _shared(texts[0].item)
        if shared and self._has_many_sources:
            return digest(shared)
        return digest(shared, [(text.item.question, text.item.background, text.item.text) for text in texts])

    def _number(self, passage: str | None) -> int | None:
        return self.passages.setdefault(passage, len(self.passages)) if passage else None

    def _other_cells(self, cells: Sequence[Any], texts: Sequence[Text]) -> list[tuple[str, str]]:
        """List a row's filled cells, less those that the page shows in another place."""
        shown = {self._id}
        if texts and not any(text.problem for text in texts):
            roles = self._roles.columns.items()
            unsent = () if texts[0].item.context else ("context",)
            shown |= {column.place for role, column in roles if not column.path and role not in unsent}
        named = enumerate(zip(self._sheet.columns, cells, strict=True))
        return [(name, as_text(cell)) for place, (name, cell) in named if place not in shown and not is_blank(cell)]


def _shared(item: Item) -> str | None:
    return item.context or item.document or None


def _id_column(sheet: Sheet) -> int | None:
    """Find the column that names each row. One such as `user_id`, which repeats, does not."""
    places = [place for place, name in enumerate(sheet.columns) if ID_NAME.search(name.strip())]
    places.sort(key=lambda place: plain_name(sheet.columns[place]) not in ("id", "rowid"))
    for place in places:
        ids = [as_text(row[place]) for row in sheet.rows if not is_blank(row[place])]
        if ids and (len(set(ids)) == len(ids) or plain_name(sheet.columns[place]) in ("id", "rowid")):
            return place
    return None


def _judged(result: Result) -> Data:
    """Take the verdict of a row or a span. Scores keep enough digits to be put in order."""
    return {
        "verdict": result["verdict"],
        "outcome": result["verdict"] is None and result["outcome"],
        "score": result["score"] and round(result["score"], 6),
        "scores": {reason: round(score, 6) for reason, score in (result.get("scores") or {}).items()},
        "reason": result.get("reason"),
        "review": result.get("review"),
    }


def _severity(span: Result) -> tuple[bool, bool, bool, float]:
    return span["verdict"] == "unacceptable", span["verdict"] is None, bool(span.get("review")), span["score"] or 0


def _apart(span: Result) -> tuple[str, str]:
    """Split an explanation into what a model wrote and the passages of a collection, with which it ends."""
    explanation = span["explanation"] or ""
    first = f"[{span['source']}] " if span.get("source") else _NO_PASSAGE
    start = found.start() if (found := re.search(f"(?m)^{re.escape(first)}", explanation)) else len(explanation)
    return explanation[:start].strip(), explanation[start:]


def _filled(data: Data) -> Data:
    """Leave out what is missing, false or empty, which keeps a large page small. The number 0 stays."""
    return {name: value for name, value in data.items() if value or type(value) in (int, float)}
