"""Fits the weights by which `guard` marks words: `python -m benchmarks.words WORKSPACE` writes them into its file.

They learn which words are at fault, given that their sentence is, from every such sentence of RAGTruth's training
sources. Reading those takes over an hour on two cores, and resumes.
"""

import os
import sys
import uuid
from dataclasses import replace

import numpy as np

from fairsay.checkers.replies import vectors
from fairsay.checkers.spans.items import spans_of
from fairsay.checking.cached import Evaluator
from fairsay.core.vocabulary import UNSUPPORTED, WORD, WORD_WEIGHTS, WORDS
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan.named import model_finder
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from fairsay.training import intervals
from fairsay.training.corpora import read_corpus
from fairsay.training.features import vectors_of
from fairsay.training.fitting import Example, as_table
from fairsay.training.labelled import Labelled
from fairsay.training.regression import fit_features
from tests.support import SHARED


def labelled_sentences():
    """Yield each training sentence, with whether each of its words is in a labelled span."""
    for answer in read_corpus("ragtruth", Layout(), RunOptions(), Workspace.open()).items:
        for place, sentence in spans_of(answer, "sentence"):
            marks = [(mark["start"] - place["start"], mark["end"] - place["start"]) for mark in answer.marked]
            words = WORD.finditer(sentence.text)
            yield sentence, [any(start < word.end() and word.start() < end for start, end in marks) for word in words]


def with_sections(checker, *sections):
    turns = [turn for turn in checker.last.prompt if turn[0] not in (WORDS, WORD_WEIGHTS)]
    return replace(checker, last=replace(checker.last, prompt=(*turns, (WORDS, "{text}"), *sections)))


def word_examples(faulty, reader, width):
    run = Evaluator(RunOptions(), lambda work: work.run(uuid.uuid4().hex))
    found = vectors_of([(reader, item) for item, _ in faulty], run, lambda evidence: vectors.decode(evidence.reply, 1))
    for (item, labels), states in zip(faulty, found, strict=True):
        for state, is_fault in zip(states.reshape(-1, width), labels if len(states) else [], strict=True):
            yield Example(Labelled(item, "ragtruth", True), state, "unacceptable" if is_fault else "acceptable")


def main():
    file, sentences = CheckerFile.read(DATA / "guard.json"), list(labelled_sentences())
    faulty = [(item, labels) for item, labels in sentences if any(labels)]
    support = file.records()[-1].build(model_finder(file, RunOptions(), Workspace.open()))
    head = file.reasons[UNSUPPORTED]
    table = as_table(list(word_examples(faulty, with_sections(support), len(head.weights))))
    fit = fit_features(table)
    print(f"{len(table):,} words of {len(faulty):,} sentences. AUC:", intervals.auc(fit.fair_log_odds, table.labels))
    marking = with_sections(support, (WORD_WEIGHTS, vectors.encode(np.append(fit.intercept, fit.weights))))
    changes = {
        "checkers": [*file.checkers[:-1], CheckerRecord.of(marking).shareable().as_row()],
        "reasons": file.reasons | {UNSUPPORTED: head.model_copy(update={"base_rate": len(faulty) / len(sentences)})},
        "fitted_items": sorted({*file.fitted_items, *(Labelled(item, "", True).key for item, _ in faulty)}),
    }
    file.model_copy(update=changes).write(DATA / "guard.json")


if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    main()
