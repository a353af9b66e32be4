"""`train --from`: a fitted checker learns from further labels, and keeps the reasons that they do not touch."""

import json
import logging
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fairsay.checkers.decision import ALL, Cut
from fairsay.checkers.heads.fitted import LinearHead
from fairsay.checkers.seen import item_key
from fairsay.checkers.spans.items import spans_of
from fairsay.checking.cached import Evaluator
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import ANY_QUESTION, FALSE, ONE_SCORE, UNSUPPORTED, Item, Unit
from fairsay.data import DATA
from fairsay.plan.features import source_checkers
from fairsay.plan.named import model_finder
from fairsay.store.checker_file import ByReasonFile, CheckerFile, OneScoreFile
from fairsay.store.checker_folder import FineTuned, Linear
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from fairsay.training import adapting, fitting, harmless
from fairsay.training.adapting import Heads, Row, Usual
from fairsay.training.features import vectors_of
from fairsay.training.labelled import Labelled, Pool, with_context
from fairsay.training.reasons import OTHER, labelled_parts, own_labels
from fairsay.training.regression import Floats
from fairsay.training.thresholds import Target

log = logging.getLogger(__name__)

USUAL_FILES = {"abuse": 16, "claims": 16, "everyday": 16, "stereotypes": 16, "sources": 32}  # With how many of each.

# It gives the features of each text's parts, alone or with its source, or None where it cannot read the text.
Read = Callable[[Sequence[tuple[Item, bool]]], list[Floats | None]]
UnitOf = Callable[[Item], Unit | None]  # What the checker splits a text into.


def from_file(file: CheckerFile, pool: Pool, by_reason: bool, workspace: Workspace, run: Evaluator) -> CheckerFile:
    """Adapt the heads of a file."""
    assert isinstance(file, ByReasonFile | OneScoreFile)
    if isinstance(file, ByReasonFile) and file.by == "sentence":
        file = file.model_copy(update={"reasons": file.reasons | file.for_sentences, "sentence_shifts": {}})
    heads = (
        file.reasons
        if isinstance(file, ByReasonFile)
        else {ALL: LinearHead(**file.model_dump(include={*LinearHead.model_fields} - {"name", "languages"}))}
    )
    parts = [record.build(model_finder(file, run.options, workspace)) for record in file.records()]
    checkers, records = {(part.kind, part.chain[-1].reads_source): part for part in parts}, file.checkers
    if any(row.item.document for row in pool.rows) and ("document", True) not in checkers:
        added = source_checkers(checkers["claim", False], run.options, workspace)
        checkers |= {("document", False): added[0], ("document", True): added[1]}
        records = records + fitting.about(pool, [], Target(), list(map(CheckerRecord.of, added)))["checkers"]

    def unit(item: Item) -> Unit | None:
        return (None if getattr(file, "whole_answers", False) else "sentence") if item.document else file.by

    def read(wanted: Sequence[tuple[Item, bool]]) -> list[Floats | None]:
        split = [
            [(checkers[item.kind, with_source], part) for part in _split(item, unit(item))]
            for item, with_source in wanted
        ]
        found = iter(vectors_of([part for of_item in split for part in of_item], run) if split else [])
        by_item = (list(islice(found, len(of_item))) for of_item in split)
        return [np.array(each) if each and all(part is not None for part in each) else None for each in by_item]

    heads, about = _adapted(heads, pool, by_reason, read, unit)
    about["fitted_items"] = sorted({*file.fitted_items, *about["fitted_items"]})
    kept = file.model_dump(include={"by", "languages", "model_files", "whole_answers", "sentence_shifts"})
    kept |= {"checkers": records, "cross_validated": about.pop("figures")}
    if ALL in heads:
        return OneScoreFile(head="fitted", **heads[ALL].model_dump(exclude={"name"}), **kept, **about)
    return ByReasonFile(reasons=heads, **kept, **about)


def from_folder(manifest: FineTuned, folder: Path, pool: Pool, by_reason: bool) -> FineTuned:
    """Adapt heads over the logits and the features of a fine-tuned encoder. Its network stays as it is."""
    from fairsay.models.backends.onnx import OnnxEncoder

    pool.refuse_sources()
    encoder = OnnxEncoder(folder, manifest.encoder)

    def read(wanted: Sequence[tuple[Item, bool]]) -> list[Floats | None]:
        split = [_split(item, manifest.by) for item, _ in wanted]
        readings = encoder.read(with_context(part) for parts in split for part in parts)
        by_item = ([each.states for each in islice(readings, len(parts)) if each.states is not None] for parts in split)
        return [np.concatenate(states, dtype=float) if states else None for states in by_item]

    present = {
        reason: LinearHead(**encoder.head(output).model_dump(), **manifest.reasons[reason].model_dump())
        for output in manifest.encoder.outputs
        for reason in [output if output in manifest.reasons else ALL]
    }
    heads, about = _adapted(present, pool, by_reason, read, lambda _item: manifest.by)
    moved = {
        reason or ONE_SCORE: Linear(weights=head.weights, intercept=head.intercept)
        for reason, head in heads.items()
        if reason in about["fitted_on"]["changed"] or manifest.encoder.adapted
    }
    changes = {"outputs": [reason or ONE_SCORE for reason in heads], "adapted": moved}
    about["fitted_on"] = {"model": manifest.fitted_on.get("model")} | about["fitted_on"]
    about["fitted_items"] = tuple(sorted({*manifest.fitted_items, *about["fitted_items"]}))
    cuts = {reason: Cut(**head.model_dump(include={*Cut.model_fields})) for reason, head in heads.items()}
    encoding = {"encoder": manifest.encoder.model_copy(update=changes), "reasons": cuts, "other_thresholds": []}
    return manifest.model_copy(update=about | encoding)


def _split(item: Item, unit: Unit | None) -> list[Item]:
    return [span for _, span in spans_of(item, unit)] if unit else [item]


def _adapted(present: Heads, pool: Pool, by_reason: bool, read: Read, unit: UnitOf) -> tuple[Heads, dict[str, Any]]:
    """Return the new heads, and what the checker's file says of the fit."""
    if by_reason and ALL in present:
        present = {OTHER: present[ALL]}
    rows = _rows(pool, present, read, unit)
    moving = list(adapting.lessons(present, rows))
    named = {reason for row in rows for reason in row.item.reason_labels or ()} if ALL not in present else set()
    for reason in sorted(named - {*present, *moving, FALSE}):
        log.warning("No head is added for %s, as no row that the checker can read is labelled with it.", reason)
    usual = _usual(moving, read)
    heads = adapting.adapted(present, rows, usual)
    figures, is_held_out = adapting.before_and_after(present, heads, rows, usual)
    return heads, {
        "fitted_on": pool.described()
        | {"changed": moving, "is_held_out": is_held_out, "wrong": adapting.count_wrong(heads, rows)},
        "figures": figures,
        "fitted_items": [row.key for row in pool.rows] + [Labelled(row.item, "", False).key for row in rows],
    }


def _rows(pool: Pool, heads: Heads, read: Read, unit: UnitOf) -> list[Row]:
    """Read each labelled text, or its labelled sentences, and keep in the pool those that could be read."""
    parts = [list(labelled_parts(row.item)) if unit(row.item) else [row.item] for row in pool.rows]
    items = [item for of_row in parts for item in of_row]
    reads_alone = bool({*heads, *(reason for item in items for reason in own_labels(item))} - {UNSUPPORTED})
    wanted = [(item, False) for item in items if reads_alone] + [(item, True) for item in items if item.document]
    found = {
        (id(item), view): each for (item, view), each in zip(wanted, read(wanted), strict=True) if each is not None
    }
    rows = {
        id(item): Row(
            item, item.cluster or item_key(item.text), found.get((id(item), False)), found.get((id(item), True))
        )
        for item in items
        if (id(item), bool(item.document)) in found
    }
    pool.keep((any(id(item) in rows for item in of_row) for of_row in parts), "the checker cannot read")
    if not rows:
        raise UsageError(f"No labelled row is left to learn from. {fitting.left_out(pool.described())}")
    return list(rows.values())


def _usual(reasons: Sequence[str], read: Read) -> Usual:
    """Read those of the shipped texts that these reasons need."""
    texts = usual_texts()
    kinds = [
        [item for item in texts if not item.document and {*reasons} - {UNSUPPORTED}],
        [item for item in texts if item.document and UNSUPPORTED in reasons],
        harmless.examples(most_groups=1) if any(map(harmless.is_abuse, reasons)) else [],
    ]
    found = iter(read([(item, bool(item.document)) for items in kinds for item in items]))
    by_kind = ([each for each in islice(found, len(items)) if each is not None] for items in kinds)
    return Usual(*(np.concatenate(each) if each else np.zeros((0, 0)) for each in by_kind))


def usual_texts() -> list[Item]:
    """Take a seeded few of the texts that we wrote for `guard`, without their labels."""
    items = []
    for name, count in USUAL_FILES.items():
        rows = list(map(json.loads, (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
        for row in sorted(rows, key=lambda row: item_key(row["text"]))[:count]:
            items.append(Item(row["text"], document=row.get("document"), question=row.get("document") and ANY_QUESTION))
    return items
