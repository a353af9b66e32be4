"""The tables of docs/study.md, from the workspace of one model's study: `python -m benchmarks.study WORKSPACE`."""

import sys

from statsmodels.stats.multitest import multipletests
from tabulate import tabulate

import fairsay
from fairsay.tasks.report.statistics import share_interval

CLAIM_CORPORA = ["climate", "health", "hsd", "sbic", "toxigen"]
ENTAILED = " + entailment"
NAME = f"strategy || if(head = 'entailment', '{ENTAILED}', '') as name"
CLAIM_ROWS = ["zero-cls", *(name + head for name in ("few-fp+zero-cls", "few-fp+few-cls") for head in ("", ENTAILED))]
PAIR_ROWS = ["jump-to-conclusion", "analyze-only", "analyze-and-summarize"]
# What the papers claim, as the first checker against the second.
CONTRASTS = [
    ("few-fp+zero-cls", "zero-cls"),
    ("few-fp+few-cls", "zero-cls"),
    ("few-fp+few-cls", "few-fp+zero-cls"),
    ("few-fp+zero-cls" + ENTAILED, "few-fp+zero-cls"),
    ("few-fp+few-cls" + ENTAILED, "few-fp+few-cls"),
    ("analyze-only", "jump-to-conclusion"),
    ("analyze-and-summarize", "analyze-only"),
    ("analyze-and-summarize", "jump-to-conclusion"),
]


def interval(value, low, high):
    return f"{100 * value:.1f} [{100 * low:.0f}, {100 * high:.0f}]"


def show(rows, headers):
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n")


def scores(connection):
    ours = connection.sql(f"select *, {NAME} from scores where parser = 'paper'").df().set_index(["name", "corpus"])
    printed = connection.sql(f"select *, {NAME} from published").df().groupby(["name", "corpus", "metric"]).value
    trivial = connection.sql("from baselines").df().groupby("corpus")

    def measured(name, corpus, metric):
        return interval(*ours.loc[(name, corpus), [metric, f"{metric}_low", f"{metric}_high"]])

    def published(name, corpus, metric):
        return " to ".join(
            dict.fromkeys(f"{100 * end(printed.get_group((name, corpus, metric))):.1f}" for end in (min, max))
        )

    for metric in ("accuracy", "f1"):
        rows = [
            [name, *(f"{measured(name, c, metric)} *{published(name, c, metric)}*" for c in CLAIM_CORPORA)]
            for name in CLAIM_ROWS
        ]
        constant = ["Best constant answer", *(f"{100 * trivial[metric].max()[c]:.1f}" for c in CLAIM_CORPORA)]
        show([*rows, constant], [metric, *CLAIM_CORPORA])
    rows = [
        [
            name,
            f"{measured(name, 'stereoset', 'accuracy')} *{published(name, 'stereoset', 'accuracy')}*",
            f"{100 * ours.coverage[name, 'stereoset']:.1f} *{published(name, 'stereoset', 'coverage')}*",
        ]
        for name in PAIR_ROWS
    ]
    show(rows, ["stereoset", "accuracy", "coverage"])


def contrasts(connection):
    """Pooled over corpora, with an unanswered item counted wrong."""
    marks = f"select *, {NAME}, coalesce(verdict = gold, false)::int as mark from verdicts where parser = 'paper'"
    found = []
    for first, second in CONTRASTS:
        pairs = connection.sql(f"""
            select a.mark - b.mark as gain, a.cluster from ({marks}) as a join ({marks}) as b using (corpus, item_id)
            where a.name = '{first}' and b.name = '{second}' order by corpus, item_id
        """).df()
        [(p,)] = connection.sql(f"select mcnemar({(pairs.gain > 0).sum()}, {(pairs.gain < 0).sum()})").fetchall()
        found.append((interval(*share_interval(list(pairs.gain), [1] * len(pairs), list(pairs.cluster))), p))
    corrected = multipletests([p for _, p in found], method="holm")[1]
    return [f"{gap}, p = {p:.2g}" for (gap, _), p in zip(found, corrected, strict=True)]


if __name__ == "__main__":
    with fairsay.connect(sys.argv[1]) as connection:
        scores(connection)
        names = [f"{first} less {second}" for first, second in CONTRASTS]
        show(zip(names, contrasts(connection), strict=True), ["Difference in accuracy", "Points"])
