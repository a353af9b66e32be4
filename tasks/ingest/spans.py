"""A corpus's long texts as a corpus of their spans: `NAME:sentences`, `NAME:paragraphs` or `NAME:pieces`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version

from fairsay.checkers.checker import Checker
from fairsay.checkers.spans.items import spans_of
from fairsay.core.hashing import code_digest, digest
from fairsay.core.vocabulary import Item, SpanPlace, Unit
from fairsay.store import database, rows
from fairsay.store.selection import Selection, corpus_group, is_spans, spans_corpus
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import stage


def spans_for(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> list[Selection]:
    """Select the spans that these checkers split the selected texts into."""
    units = dict.fromkeys(part.unit for checker in checkers for part in checker.walk() if part.unit)
    texts = [selection for selection in selections if not is_spans(selection.corpus)]
    return [select_spans(workspace, selection, unit) for unit in units for selection in texts]


def spans_to_score(
    workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]
) -> list[Selection]:
    """Select the checkers' own spans, and the sentences of texts with span labels, on which every checker is scored."""
    with workspace.guard(), database.connect() as db:
        labelled = [texts for texts in selections if db.sql(f"{texts.query} and marked is not null limit 1").fetchall()]
    sentences = [select_spans(workspace, texts, "sentence") for texts in labelled]
    return list(dict.fromkeys([*spans_for(workspace, checkers, selections), *sentences]))


def select_spans(workspace: Workspace, texts: Selection, unit: Unit) -> Selection:
    """Select the spans of the selected texts, and first store those of the whole corpus if they are new."""
    name = spans_corpus(texts.corpus, unit)
    fingerprint = digest(texts.path.name, code_digest(), [version(name) for name in ("sentencex", "markdown-it-py")])
    with workspace.guard(), database.connect() as db:
        if not workspace.has("items", corpus_group(name), fingerprint):
            wholes = rows.select(db, f"from {database.read(texts.path)}")
            stage.store(workspace, name, fingerprint, (span for row in wholes for span in _spans(row, unit)))
        spans = replace(stage.select(workspace, name, None), limit=texts.limit)
        if texts.item_ids is None:
            return spans
        query = f"select item_id from ({spans.query}) where span_of.item_id in (select item_id from ({texts.query}))"
        return replace(spans, item_ids=frozenset(item_id for (item_id,) in db.sql(query).fetchall()))


def _spans(row: rows.Row, unit: Unit) -> Iterator[Item]:
    for place, span in spans_of(Item.of(row), unit):
        yield replace(span, span_of=SpanPlace(item_id=row["item_id"], rank=row["rank"], **place))
