"""Checking long texts span by span."""

from collections.abc import Sequence

from fairsay.tasks.checkers.checker import Checker, by_spans
from fairsay.tasks.core.vocabulary import UNSUPPORTED
from fairsay.tasks.ingest.spans import select_labelled_sentences, select_spans
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.store.selection import Selection, is_spans
from fairsay.tasks.store.workspace import Workspace


def splitting(checkers: Sequence[Checker], options: RunOptions) -> list[Checker]:
    """Have each checker judge sentences or paragraphs, if the options ask for that."""
    if options.by == "none":
        return list(checkers)
    # A head that checks a text against its source was fitted on sentences, and is given no paragraphs.
    return [c if c.unit and UNSUPPORTED in c.scored_reasons else by_spans(c, options.by) for c in checkers]


def spans_for(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> list[Selection]:
    """Select the spans that these checkers split the selected texts into."""
    units = dict.fromkeys(part.unit for checker in checkers for part in checker.walk() if part.unit)
    texts = [selection for selection in selections if not is_spans(selection.corpus)]
    return [select_spans(workspace, selection, unit) for unit in units for selection in texts]


def spans_to_score(
    workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]
) -> list[Selection]:
    """Select the spans that a run's scores rest on: the checkers' own, and the sentences of texts with span labels."""
    own = spans_for(workspace, checkers, selections)
    return list(dict.fromkeys([*own, *select_labelled_sentences(workspace, selections)]))
