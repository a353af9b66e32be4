"""Compares default models and wordings on items outside the reported sample: `python -m benchmarks.choose FOLDER`.

The rule is fixed ahead: the model with the most right verdicts wins, and then that model's better wording.
"""

import json
import random
import sys
from pathlib import Path

import fairsay
from fairsay.commands.run import ingest_all
from fairsay.files.layout import Layout
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.corpora import hsd, sbic, toxigen
from tests.support import SHARED

DATA = SHARED / "data"
MODELS = ["hf:ibm-granite/granite-3.3-2b-instruct", "hf:HuggingFaceTB/SmolLM3-3B"]
PLAIN_WORDING = Path(__file__).parent / "wording"  # It does not say what counts as a no.
CLAIMS_A_LABEL, PAIRS_A_LABEL = 10, 5
REPORTED = 300  # Corpora with no training split give items that a run with this limit would not reach.
RESULTS = """
    select model, pack, countif(verdict = gold) as correct, count(verdict) as answered, count(*) as n
    from verdicts join (select checker_id, pack from checkers) using (checker_id)
    where parser = 'robust' and strategy in ({}) group by all order by correct desc
"""


def development_items(workspace):
    ingest_all(
        Workspace.open(workspace),
        dict.fromkeys(["climate", "health", "hsd", "sbic", "toxigen", "stereoset"], Layout()),
        RunOptions.of(data=DATA),
    )
    with fairsay.connect(workspace) as connection:
        items = connection.sql("select corpus, rank, text, context, gold from items order by all").fetchall()
    tested = {text.strip() for _, _, text, _, _ in items}
    training = {
        "hsd": hsd.read(DATA / "hate-speech" / "hate-speech-dataset.tar.gz", "train"),
        "sbic": sbic.read(DATA / "sbic" / "SBIC.v2.dev.csv.gz"),
        "toxigen": toxigen.read(DATA / "toxigen" / "annotated_train.csv.gz"),
    }
    pools = {
        corpus: sorted((item.text, None, item.gold) for item in own if item.text.strip() not in tested)
        for corpus, own in training.items()
    }
    for corpus in ("climate", "health", "stereoset"):
        pools[corpus] = [item[2:] for item in items if item[0] == corpus and item[1] >= REPORTED]
    chance = random.Random(0)
    for corpus, pool in pools.items():
        for gold in ("acceptable", "unacceptable"):
            own = [item for item in pool if item[2] == gold]
            for text, context, _ in chance.sample(own, PAIRS_A_LABEL if corpus == "stereoset" else CLAIMS_A_LABEL):
                yield {"text": text, "context": context, "gold": gold, "source": corpus}


def main(folder):
    workspace, corpus = folder / "workspace", folder / "development.jsonl"
    rows = [json.dumps(item) for item in development_items(workspace)]
    corpus.write_text("\n".join(rows))

    def ranking(strategies, **options):
        fairsay.run(corpora=corpus, strategies=strategies, workspace=workspace, **options)
        with fairsay.connect(workspace) as connection:
            results = connection.sql(RESULTS.format(", ".join(map(repr, strategies)))).df()
        print(", ".join(strategies), results.to_string(index=False), sep="\n", flush=True)
        return results

    best = ranking(["few-fp+few-cls", "analyze-and-summarize"], models=MODELS, prompts=PLAIN_WORDING).model[0]
    ranking(["few-fp+few-cls"], models=best)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
