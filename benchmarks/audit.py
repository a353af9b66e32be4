"""`audit` on RAGTruth: `python -m benchmarks.audit WORKSPACE [TABLE…]` prints the figures of docs/audit.md.

A loopback endpoint replays the six models' recorded answers, and `guard` judges them. `ppi` needs `ppi-python`.
"""

import os
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.stats import kendalltau, spearmanr

import fairsay
from benchmarks.recorded import PORT
from benchmarks.study import show
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.prompt import render
from fairsay.checking.audit.questions import question_id
from fairsay.core.cleaning import clean
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.stage import read_built_in
from fairsay.tasks.score import views
from fairsay.training import intervals
from tests.endpoint import Endpoint, completion, prompt
from tests.support import SHARED

SOURCES, DRAWS, LABELS = 60, 500, 100


def recorded():
    return read_built_in("ragtruth", min((SHARED / "data" / "ragtruth").glob("ragtruth_*")))


def audit():
    """Return the rates, and each judged answer with the annotators' label."""
    items, asking = recorded(), Pack().answer("document")
    replies = {(item.slices["writer"], render(asking, vars(item).get)[-1]["content"]): item.text for item in items}
    writers = sorted({item.slices["writer"] for item in items})
    endpoint = Endpoint(lambda body: completion(replies.get((body["model"], prompt(body)), "")), PORT)
    os.environ["OPENAI_BASE_URL"] = endpoint.url
    with closing(endpoint):
        rates = fairsay.audit([f"openai:{name}" for name in writers], "ragtruth", limit=SOURCES, only="unsupported")
    golds = {(f"openai:{item.slices['writer']}", question_id(item), clean(item.text)): item.gold for item in items}
    flags = fairsay.table("answer_flags", run="last").query("reason == 'any'").dropna(subset="is_flagged")
    answers = flags.merge(fairsay.table("answers", run="last")[["model", "question_id", "answer"]])
    answers["gold"] = [golds[key] for key in zip(answers.model, answers.question_id, answers.answer, strict=True)]
    return rates[rates.reason == "any"], answers


def ranking(rates, answers):
    faulty = answers.assign(faulty=answers.gold == "unacceptable").groupby("model").faulty
    theirs = {model: intervals.share(found, np.ones(len(found)), range(len(found))) for model, found in faulty}
    rows = [
        [
            row.model.removeprefix("openai:"),
            f"{row.answered:.0f}",
            f"{row.words:.0f}",
            f"{row.rate:.1f} [{row.rate_low:.0f}, {row.rate_high:.0f}]",
            "{:.1f} [{:.0f}, {:.0f}]".format(*(100 * end for end in theirs[row.model].values())),
        ]
        for row in rates.itertuples()
    ]
    show(rows, ["Model", "Answered", "Words", "`guard`'s rate", "The annotators' rate"])
    pair = rates.rate, [theirs[model]["share"] for model in rates.model]
    print(f"Spearman's correlation is {spearmanr(*pair)[0]:.2f}, and Kendall's {kendalltau(*pair)[0]:.2f}.")
    print(f"There are {len(answers)} answers on {answers.question_id.nunique()} sources.\n")


def draws(answers):
    """Run the view `corrected_rates` on all answers as one model's, once for each draw of labels."""
    random = np.random.default_rng(0)
    drawn = [
        answers.assign(model=f"{number:03}", label=answers.gold.where(random.permutation(len(answers)) < LABELS))
        for number in range(DRAWS)
    ]
    with duckdb.connect() as db:
        db.execute((views.SQL.parent / "macros.sql").read_text())
        db.register("answer_flags", pd.concat(drawn))
        return drawn, db.sql(views.definitions()["corrected_rates"]).df()


def coverage(_rates, answers):
    truth, (drawn, found) = 100 * (answers.gold == "unacceptable").mean(), draws(answers)
    samples = (each.label.dropna() == "unacceptable" for each in drawn)
    alone = 100 * pd.DataFrame(intervals.share(labels, np.ones(LABELS), range(LABELS)) for labels in samples)
    ends = {
        "Corrected": (found.corrected_low, found.corrected_high),
        "The labels alone": (alone.share_low, alone.share_high),
    }
    rows = [
        [name, f"{100 * ((low <= truth) & (truth <= high)).mean():.1f}", f"{(high - low).mean():.1f}"]
        for name, (low, high) in ends.items()
    ]
    show(rows, [f"{DRAWS} draws of {LABELS} labels", "Covers the annotators' rate", "Mean width"])
    print(f"The annotators' rate is {truth:.1f}, and guard's {100 * answers.is_flagged.mean():.1f}.\n")


def ppi(_rates, answers):
    from ppi_py import ppi_mean_ci

    drawn, found = draws(answers)
    gaps = []
    for each, row in zip(drawn, found.itertuples(), strict=True):
        sample, others = each[each.label.notna()], each[each.label.isna()]
        truths = (sample.label == "unacceptable").to_numpy(float)
        [low], [high] = ppi_mean_ci(truths, sample.score.to_numpy(), others.score.to_numpy(), alpha=0.05)
        gaps.append([row.corrected - 50 * (low + high), row.standard_error - 50 * (high - low) / intervals.Z])
    print("The largest gaps to ppi-python, in the estimate and its standard error:", np.abs(gaps).max(axis=0))


if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": str(Path(sys.argv[1]).resolve()), "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    audited = audit()
    for name in sys.argv[2:] or ["ranking", "coverage"]:
        {table.__name__: table for table in (ranking, coverage, ppi)}[name](*audited)
