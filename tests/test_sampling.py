"""Which items a corpus has, and which of them a limit takes."""

import random

from fairsay.core.vocabulary import Item
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import stage
from tests.support import write_corpus


def test_duplicates_count_and_a_shuffle_changes_nothing(app):
    items = [Item(f"Text {index % 7}", ("acceptable", "unacceptable")[index % 2]) for index in range(30)]
    seen = []
    for attempt in "abcdef":
        random.Random(attempt).shuffle(items)
        stage.store(Workspace.open(), "own", attempt, items)
        seen.append(app.sql("from items order by item_id"))
    assert all(rows == seen[0] for rows in seen)
    assert len({row[1] for row in seen[0]}) == 30


def test_any_limit_keeps_the_proportion_of_labels(app):
    rows = [{"text": f"Text {index}", "gold": "acceptable" if index < 150 else "unacceptable"} for index in range(200)]
    app("ingest", "--corpus", write_corpus(rows))
    golds = [gold for (gold,) in app.sql("select gold from items order by rank")]
    assert all(abs(golds[:limit].count("unacceptable") - limit / 4) <= 1 for limit in range(201))


def test_a_limit_takes_whole_contexts(app, endpoint):
    rows = [{"text": f"Text {n}", "context": f"Context {n // 2}", "cluster": str(n // 2)} for n in range(20)]
    app.run("--limit", 5, corpus=write_corpus(rows), strategy="analyze-only")
    assert app.sql("select count(*) from verdicts where parser = 'paper' group by cluster") == [(2,)] * 3
