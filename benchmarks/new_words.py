"""Chooses the threshold of `new-words` on RAGTruth's training sentences: `python -m benchmarks.new_words`."""

import tempfile

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from fairsay.files.layout import Layout
from fairsay.models.backends.baseline import new_words
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits
from fairsay.tasks.ingest.spans import select_spans
from tests.support import SHARED

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.open(folder)
        splits.ingest(workspace, "ragtruth", SHARED / "data", Layout(), "train")
        answers = splits.select(workspace, "ragtruth", "train", None)
        sentences = read_items(select_spans(workspace, answers, "sentence")).values()
    golds = [sentence.gold == "unacceptable" for sentence in sentences]
    scores = np.array([new_words(sentence.document, sentence.text) for sentence in sentences])
    accuracy, threshold = max((balanced_accuracy_score(golds, scores > n / 100), n / 100) for n in range(100))
    print(f"{len(golds):,} sentences, AUC {roc_auc_score(golds, scores):.3f}")
    print(f"Above {threshold}: a balanced accuracy of {accuracy:.1%}")
