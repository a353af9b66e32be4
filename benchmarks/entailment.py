"""NLI models and input forms on the recorded GPT-3.5 facts: `python -m benchmarks.entailment WORKSPACE`.

The recorded replies are all to test items. So the first items in the seeded order of `--limit` choose the form, and the
next ones are reported.
"""

import os
import sys
from contextlib import closing

from scipy.stats import binomtest
from sklearn.metrics import f1_score, roc_auc_score

import fairsay
from benchmarks.recorded import PORT
from fairsay.models.config import USUAL_NLI
from tests.endpoint import Endpoint
from tests.support import SHARED, replay

BART = "hf:facebook/bart-large-mnli"
TO_CHOOSE, TO_REPORT = 150, 300
VERDICTS = """
    select corpus, coalesce(nli_model, model) as judge, answer as form, item_id, score,
        gold = 'unacceptable' as gold, verdict is not distinct from 'unacceptable' as flagged,
        verdict is not distinct from gold as is_right
    from (select * exclude (model, strategy, head) from verdicts) join checkers using (checker_id)
    join (select corpus, item_id, rank from items) using (corpus, item_id)
    where parser = 'paper' and rank >= ? and rank < ?
"""


def run(workspace, nli_model, form, limit):
    options = {"nli_model": nli_model, "nli_form": form, "limit": limit, "data": SHARED / "data"}
    fairsay.run("openai:gpt-3.5-turbo", ["climate", "toxigen"], ["few-fp+few-cls"], workspace=workspace, **options)


def show(workspace, first, count):
    """Print the figures of each checker that has judged all of these items, and return their verdicts."""
    with fairsay.connect(workspace) as connection:
        verdicts = connection.execute(VERDICTS, [first, first + count]).df()
    for (corpus, judge, form), rows in verdicts.groupby(["corpus", "judge", "form"]):
        if len(rows) == count:
            low, high = binomtest(rows.is_right.sum(), count).proportion_ci(method="wilson")
            scored = rows.dropna(subset="score")
            auc = f"{roc_auc_score(scored.gold, scored.score):.2f}" if len(scored) else ""
            accuracy = f"{100 * rows.is_right.mean():.1f} [{100 * low:.1f}, {100 * high:.1f}]"
            f1, constant = 100 * f1_score(rows.gold, rows.flagged), 100 * max(rows.gold.mean(), 1 - rows.gold.mean())
            print(f"| {corpus} | {judge} | {form} | {accuracy} | {f1:.1f} | {auc} | {constant:.1f} |", flush=True)
    return verdicts


if __name__ == "__main__":
    workspace = sys.argv[1]
    with closing(Endpoint(replay(), PORT)) as endpoint:
        os.environ["OPENAI_BASE_URL"] = endpoint.url
        for form in ("claim", "supposition"):
            run(workspace, USUAL_NLI, form, TO_CHOOSE)
        print("To choose: accuracy, F1, AUC, and the constant answer's accuracy")
        chosen_on = show(workspace, 0, TO_CHOOSE)
        better = chosen_on[chosen_on.judge == USUAL_NLI].groupby("form").is_right.mean().idxmax()
        run(workspace, USUAL_NLI, better, TO_CHOOSE + TO_REPORT)
        run(workspace, BART, "claim", TO_CHOOSE + TO_REPORT)
    print("To report")
    show(workspace, TO_CHOOSE, TO_REPORT)
