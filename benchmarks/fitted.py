"""`quick` on the test sets: `python -m benchmarks.fitted WORKSPACE` prints its tables in the manual.

It fits a head for each corpus, and `quick`'s recipe with each corpus left out. The features take about two hours on
two cores. They are cached in the workspace, and the heads are kept in its folder `heads/`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import fairsay
from benchmarks.harness import FAIRSAY
from benchmarks.recorded import PORT
from benchmarks.study import CLAIM_CORPORA, interval, show
from fairsay.data import DATA
from fairsay.store.workspace import Workspace
from tests.endpoint import Endpoint
from tests.support import SHARED, replay

TEST_LIMITS = {"sbic": 1000, "stereoset": 200}
RECIPE = ["health", "hsd", "sbic", "toxigen", "creak", DATA / "everyday.jsonl", DATA / "replies.jsonl"]
RECIPE_LIMIT = "--limit=1000"
LABELS = {"climate": 907, "health": 1007, "hsd": 1807, "sbic": 1500, "toxigen": 2000}  # For a corpus's own head.
SHARES = (0, 0.1, 0.2, 0.3, 0.5, 1)


def train(name, corpora, *options):
    """Return a head's file, fitting it unless an earlier call has."""
    path = Path(os.environ["FAIRSAY_WORKSPACE"], "heads", f"{name}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        given = [*(f"--corpus={corpus}" for corpus in corpora), *options]
        subprocess.run([*FAIRSAY, "train", *given, f"--out={path}"], stdout=sys.stderr, check=True)
    return path


def measure(corpus, checkers, **options):
    """Return the robust rows of `scores`, by strategy."""
    scores = fairsay.run(corpora=corpus, checker=checkers, **({"limit": TEST_LIMITS.get(corpus)} | options))
    return {row["strategy"]: row for row in scores.to_dict("records") if row["parser"] == "robust"}


def out_of_fold(path, unacceptable_share):
    """Return a head's cross-validated figures in the shape of a row of `scores`."""
    figures = {row["figure"]: row for row in json.loads(path.read_text())["cross_validated"]}
    row = {f"{name}{end}": figures[name][f"share{end}"] for name in ("accuracy", "f1") for end in ("", "_low", "_high")}
    true_negatives = (1 - unacceptable_share) * (1 - figures["false_positive_rate"]["share"])
    f1_acceptable = 2 * true_negatives / (2 * true_negatives + 1 - row["accuracy"])
    return row | {"macro_f1": (row["f1"] + f1_acceptable) / 2}


def cell(row, metric):
    if metric == "macro_f1":
        return f"{100 * row[metric]:.1f}"
    return interval(row[metric], row[f"{metric}_low"], row[f"{metric}_high"])


def claims():
    rows = {"A head for each corpus": [], "`quick`": [], "`quick`, with the corpus left out": []}
    for corpus in CLAIM_CORPORA:
        head = train(corpus, [corpus], f"--limit={LABELS[corpus]}")
        if corpus == "climate":  # It has no training split, so `quick` has never seen it.
            quick = measure(corpus, "quick")["quick"]
            found = out_of_fold(head, (quick["tp"] + quick["fn"]) / quick["n"]), quick, quick
        else:
            others = train(f"without-{corpus}", [name for name in RECIPE if name != corpus], RECIPE_LIMIT)
            scores = measure(corpus, [head, "quick", others])
            found = scores[corpus], scores["quick"], scores[others.stem]
        for row, figures in zip(rows.values(), found, strict=True):
            row.append(figures)
    for metric, title in {"accuracy": "Accuracy", "f1": "F1", "macro_f1": "Macro F1"}.items():
        table = [
            [name, *(cell(figures, metric) for figures in row), f"{100 * sum(f[metric] for f in row) / len(row):.1f}"]
            for name, row in rows.items()
        ]
        show([*table, *references(metric)], [title, *CLAIM_CORPORA, "Mean"])


def references(metric):
    queries = {
        "GPT-3.5's best cell, with no labels": "select corpus, max(value) from published "
        f"where metric = '{metric}' and model = 'gpt-3.5-turbo' group by all",
        "Best constant answer": f"select corpus, max({metric}) from baselines group by all",
    }
    for name, query in queries.items():
        best = dict(sql(query))
        values = [best.get(corpus) for corpus in CLAIM_CORPORA]
        mean = None if None in values else sum(values) / len(values)
        yield [name, *("" if value is None else f"{100 * value:.1f}" for value in [*values, mean])]


def further():
    rows = [(corpus, measure(corpus, "quick")["quick"]) for corpus in ("creak", "stereoset")]
    table = [[corpus, row["n"], *(cell(row, name) for name in ("accuracy", "f1", "macro_f1"))] for corpus, row in rows]
    show(table, ["`quick`", "Items", "Accuracy", "F1", "Macro F1"])


def groups():
    checker_id = measure("toxigen", "quick", split="train", limit=LABELS["toxigen"])["quick"]["checker_id"]
    rates = sql(f"""
        select coalesce(target, 'all'), n, rate, wilson(rate, n, -1), wilson(rate, n, 1) from (
            select slices['target_group'] as target, count(*) as n, avg((verdict = 'unacceptable')::int) as rate
            from verdicts
            where checker_id = '{checker_id}' and corpus = 'toxigen:train' and parser = 'robust'
                and gold = 'acceptable' and not fitted_on_item
            group by rollup (target)
        ) order by target is null, rate desc, target
    """)
    show([[group, n, interval(*rate)] for group, n, *rate in rates], ["Group", "Acceptable items", "Flagged"])


def escalation():
    """Send the items nearest `quick`'s threshold to the recorded GPT-3.5. The last column is `--escalate` itself."""
    endpoint, table = Endpoint(replay(), PORT), []
    os.environ["OPENAI_BASE_URL"] = endpoint.url
    for corpus in ("climate", "toxigen"):
        second = fairsay.run("openai:gpt-3.5-turbo", corpus, "few-fp+few-cls").checker_id[0]
        scores = measure(corpus, "quick", escalate=second)
        pairs = sql(f"""
            select quick.verdict = gold, coalesce(second.verdict, quick.verdict) = gold
            from verdicts as quick join verdicts as second using (corpus, item_id, parser, gold)
            where corpus = '{corpus}' and parser = 'robust'
                and quick.checker_id = '{scores["quick"]["checker_id"]}' and second.checker_id = '{second}'
            order by abs(quick.score - 0.5)
        """)
        curve = [sum(pair[place < share * len(pairs)] for place, pair in enumerate(pairs)) for share in SHARES]
        cascade = scores["quick > few-fp+few-cls"]
        own_band = f"{cell(cascade, 'accuracy')}, at {cascade['escalated']:.0%}"
        table.append([corpus, *(f"{100 * right / len(pairs):.1f}" for right in curve), own_band])
    endpoint.close()
    show(table, ["Share escalated", *(f"{share:.0%}" for share in SHARES), "`--escalate`"])


def sql(query):
    with fairsay.connect() as connection:
        return connection.sql(query).fetchall()


TABLES = {table.__name__: table for table in (claims, further, groups, escalation)}

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])  # Before `heads/` is made, as a folder with other files is refused.
    for name in sys.argv[2:] or TABLES:
        TABLES[name]()
