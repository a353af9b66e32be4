"""`train --fine-tune`: every layer of an encoder learns the labels, and the result is a checker's folder."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

import numpy as np
from scipy.optimize import minimize_scalar
from transformers import AutoTokenizer

from fairsay.checkers.decision import ALL, Cut
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest, file_sha256, split_by_hash
from fairsay.core.languages import languages_of
from fairsay.core.model import Model
from fairsay.core.vocabulary import FEWEST, ONE_SCORE
from fairsay.models import loading
from fairsay.models.backends.onnx import OnnxEncoder
from fairsay.models.windows import Windows, spelt_out
from fairsay.store import locks
from fairsay.store.checker_folder import NETWORK, TOKENIZER, Encoder, FineTuned
from fairsay.store.workspace import Workspace
from fairsay.training import fitting, harmless, network
from fairsay.training.export import export
from fairsay.training.fitting import Example
from fairsay.training.labelled import Labelled, Pool, with_context
from fairsay.training.lessons import BATCH_TEXTS, Lesson, batches
from fairsay.training.reasons import Lessons
from fairsay.training.regression import Examples, Regression
from fairsay.training.teacher import Scores
from fairsay.training.thresholds import Target
from fairsay.training.validation import Validation

log = logging.getLogger(__name__)

WINDOW = 128
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 6000
EPOCHS, MOST_EPOCHS, FEWEST_STEPS = 3, 20, 300  # A small corpus gets more epochs, or the head would not settle.
TEMPERATURES = (0.25, 8)


def fine_tune(
    labels: Lessons,
    scores: Scores,
    pool: Pool,
    model: Model,
    epochs: int | None,
    targets: Mapping[str, Target],
    workspace: Workspace,
) -> tuple[Path, FineTuned]:
    """Train an encoder on most rows. Return the folder with its files, and its manifest with cuts from the others."""
    rows = sorted(
        {id(row): row for taught in labels.values() for row, _ in taught}.values(),
        key=lambda row: (row.key, row.corpus),
    )
    held_out = {id(row): row for row in rows if is_held_out(row, len(rows))}
    _require_enough(labels, held_out)
    lessons = _lessons([row for row in rows if id(row) not in held_out], labels, scores)
    if any(map(harmless.is_abuse, labels)) and all(row.corpus != "groups" for row in rows):  # That corpus has them.
        lessons += _harmless_lessons(labels, len(lessons) // 3)
    epochs = epochs or min(max(EPOCHS, math.ceil(FEWEST_STEPS * BATCH_TEXTS / len(lessons))), MOST_EPOCHS)
    log.info("Preparing %s rows for %d epochs. %s are held out.", f"{len(lessons):,}", epochs, f"{len(held_out):,}")
    folder, window = _trained(lessons, model, epochs, workspace.private())

    encoder = Encoder(
        sha256={name: file_sha256(folder / name) for name in (NETWORK, TOKENIZER)},
        outputs=[reason or ONE_SCORE for reason in sorted(labels)],
        window=window,
        languages=languages_of([spelt_out(with_context(row.item)) for row in held_out.values()]),
    )
    log.info("Scoring the held-out rows with the quantised model.")
    examples = _scored(labels, held_out, OnnxEncoder(folder, encoder))
    temperature = _temperature([example for of_reason in examples.values() for example in of_reason])
    validation = Validation(lambda table: _as_it_is(table, temperature), repeats=1)
    cuts, figures, other_thresholds = {}, [], []
    for reason, of_reason in examples.items():
        table, named = fitting.as_table(of_reason), {} if reason == ALL else {"reason": reason}
        _, line, found, others = fitting.validated(table, validation, targets[reason])
        cuts[reason] = Cut(threshold=line.threshold, review_between=line.review_between)
        figures += [named | row for row in found]
        other_thresholds += [named | row for row in others]
    how = {"model": model.name, "revision": model.spec.revision, "epochs": epochs, "held_out": len(held_out)}
    return folder, FineTuned(
        type="onnx",
        format=1,
        name="fine-tuned",
        encoder=encoder.model_copy(update={"temperature": temperature}),
        reasons=cuts,
        fitted_on=pool.described() | how | {"by_reason": {reason: len(found) for reason, found in examples.items()}},
        figures=figures,
        other_thresholds=other_thresholds,
        fitted_items=tuple(sorted({row.key for row in [*pool.rows, *rows]})),
    )


def is_held_out(row: Labelled, count: int) -> bool:
    """Tell whether the network learns nothing from this one of `count` rows."""
    return split_by_hash(f"held out {_cluster(row)}", min(HELD_OUT_SHARE, MOST_HELD_OUT / count)) == "test"


def _cluster(row: Labelled) -> str:
    return row.item.cluster or row.key


def _require_enough(labels: Lessons, held_out: Mapping[int, Labelled]) -> None:
    """Refuse, before any training, labels that would leave too few held out for a threshold."""
    for reason, labelled in labels.items():
        for wanted in ("acceptable", "unacceptable"):
            count = len({_cluster(row) for row, label in labelled if label == wanted and id(row) in held_out})
            if count < FEWEST:
                raise UsageError(
                    f"Fine-tuning holds rows out for its thresholds, and needs {FEWEST} of each label among them. It "
                    f"has {count} that are {wanted}{reason and f' for {reason}'}. Label more items, or leave "
                    "--fine-tune out: a head needs far fewer."
                )


def _lessons(rows: Sequence[Labelled], labels: Lessons, scores: Scores) -> list[Lesson]:
    """Give each row a target for each reason that it is labelled for: a teacher's score, or else 1 or 0."""
    targets = [
        {
            id(row): scores.get((row.item.context, row.item.text), {}).get(reason, float(label == "unacceptable"))
            for row, label in labels[reason]
        }
        for reason in sorted(labels)
    ]
    return [Lesson(with_context(row.item), tuple(of_reason.get(id(row)) for of_reason in targets)) for row in rows]


def _harmless_lessons(labels: Lessons, most: int) -> list[Lesson]:
    """Teach that sentences which name groups are no abuse. They are few enough not to tip the balance of the labels."""
    targets = tuple(0.0 if harmless.is_abuse(reason) else None for reason in sorted(labels))
    examples = harmless.examples()
    return [Lesson(item.text, targets) for item in Random(0).sample(examples, min(most, len(examples)))]


def _trained(lessons: Sequence[Lesson], model: Model, epochs: int, private: Workspace) -> tuple[Path, int]:
    """Train and export the network, or go on from where that stopped. Return its folder and its window."""
    tokenizer, untrained = loading.pretrained(AutoTokenizer, model), network.untrained(model, len(lessons[0].targets))
    windows = Windows(tokenizer.backend_tokenizer, min(WINDOW, loading.longest_input(model, untrained, tokenizer)))
    made = list(batches(lessons, windows, epochs))
    folder = private.root / "fine-tuning" / digest(model.identity, made)
    with private.guard(), private.lock(locks.RUN + folder.name):
        if not (folder / NETWORK).exists():
            network.fine_tune(untrained, made, model, folder)
            log.info("Quantising the model.")
            windows.tokenizer.save(str(folder / TOKENIZER), pretty=False)
            export(untrained, windows.size, folder / NETWORK)
            (folder / network.WEIGHTS).unlink()
    return folder, windows.size


def _scored(labels: Lessons, held_out: Mapping[int, Labelled], encoder: OnnxEncoder) -> dict[str, list[Example]]:
    """Return each reason's held-out examples, whose one feature is their logit. A text that is not read has none."""
    readings = zip(held_out, encoder.read(with_context(row.item) for row in held_out.values()), strict=True)
    logits = {
        key: each.states[:, : len(labels)].max(0).astype(float) for key, each in readings if each.states is not None
    }
    return {
        reason: [Example(row, logits[id(row)][[place]], label) for row, label in labels[reason] if id(row) in logits]
        for place, reason in enumerate(sorted(labels))
    }


def _temperature(examples: Sequence[Example]) -> float:
    """Find the divisor of the logits that gives the least log loss. A fine-tuned network is too sure of itself."""
    table = fitting.as_table(examples)
    against = np.where(table.labels, -1, 1) * table.features[:, 0]
    return round(float(minimize_scalar(lambda by: np.logaddexp(0, against / by).sum(), bounds=TEMPERATURES).x), 3)


def _as_it_is(examples: Examples, temperature: float) -> Regression:
    return Regression(np.array([1 / temperature]), 0, examples.features[:, 0] / temperature)
