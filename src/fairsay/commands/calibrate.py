"""`calibrate`: labelled items and their checkers' signals, from a benchmark or from a file."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fairsay.commands.check import Check
from fairsay.tasks.files import columns
from fairsay.tasks.files.read import read_sheet
from fairsay.tasks.fit.calibrate import Example, Target, fit
from fairsay.tasks.fit.panel import Panel, Reading, signals
from fairsay.tasks.ingest.catalogue import catalogue
from fairsay.tasks.ingest.stage import corpus_name
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.plan import choose
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.study import find_corpora
from fairsay.tasks.score import views
from fairsay.tasks.store import rows
from fairsay.tasks.store.database import literal
from fairsay.tasks.store.workspace import Workspace


def calibrate(options: RunOptions, named: Sequence[str], target: Target) -> Panel:
    """With no checker named, the panel is all that have run on the corpora."""
    workspace = Workspace.open(options.workspace, create=False)
    with views.reading(workspace) as connection:
        query = "select corpus, list(distinct checker_id) from metrics where ablation_of is null group by all"
        measured: dict[str, list[str]] = dict(connection.sql(query).fetchall())
    stored = [
        corpus for corpus in options.corpora if corpus in catalogue() or corpus_name(workspace, corpus) in measured
    ]
    files = find_corpora([corpus for corpus in options.corpora if corpus not in stored])
    ids = named or sorted({id_ for corpus in stored for id_ in measured.get(corpus_name(workspace, corpus), [])})
    if not ids:
        raise UsageError(
            "No checker has run on these corpora. Run some with `fairsay run`, or name them with --checker."
        )
    definitions = list({d["checker_id"]: d for d in choose.stored_definitions(workspace, ids)}.values())
    if len({definition["kind"] for definition in definitions}) > 1:
        raise UsageError("A panel judges one kind of item. Name its members with --checker.")
    ids = [definition["checker_id"] for definition in definitions]
    # By content: a text that comes back from review replaces its earlier label, and never sits in two folds.
    examples: dict[str, Example] = {}
    for corpus in [corpus_name(workspace, corpus) for corpus in stored]:
        if absent := set(ids) - set(measured.get(corpus, [])):
            raise UsageError(f"The checker {min(absent)} has not run on {corpus}. Run it first with `fairsay run`.")
        examples |= dict(_from_benchmark(workspace, corpus, ids))
    for file in files:
        items = [item for item in columns.labelled(read_sheet(file, options.layout), options.layout) if item.gold]
        checkers = [choose.rebuild(definition, options, workspace) for definition in definitions]
        for row, readings in Check(workspace, options, items, checkers).readings():
            item = items[row]
            key = _key(item.text, item.context, item.document, item.question)
            examples |= dict(_example(key, readings, len(ids), item.gold, item.cluster or key))
    return fit(
        list(examples.values()), target, definitions, [corpus_name(workspace, corpus) for corpus in options.corpora]
    )


def _from_benchmark(workspace: Workspace, corpus: str, ids: Sequence[str]) -> Iterator[tuple[str, Example]]:
    query = f"""
        select item_id, items.text, context, document, question, items.gold, items.cluster,
            checker_id, parser, verdict, outcome, score
        from verdicts join items using (corpus, item_id)
        where corpus = {literal(corpus)} and checker_id in ({", ".join(map(literal, ids))}) and items.gold is not null
        order by item_id
    """
    with views.reading(workspace) as connection:
        for _, found in groupby(rows.select(connection, query), key=lambda reading: reading["item_id"]):
            first, *_ = readings = list(found)
            key = _key(*(first[name] for name in ("text", "context", "document", "question")))
            yield from _example(key, readings, len(ids), first["gold"], first["cluster"])


def _key(*texts: str | None) -> str:
    return digest([text and text.strip() for text in texts])


def _example(
    key: str, readings: Sequence[Reading], members: int, gold: str | None, cluster: str
) -> Iterator[tuple[str, Example]]:
    """Only an item that the panel would answer: every member has seen it, and one has a verdict."""
    robust = [reading for reading in readings if reading["parser"] == "robust" and reading["outcome"] != "error"]
    if len(robust) == members and any(reading["verdict"] for reading in robust):
        yield key, Example(signals(readings), gold == "unacceptable", cluster)
