"""Checkers as earlier releases stored them, brought to today's form as they are read.

No other code knows of an older form of a checker. A workspace's files are brought up to date by `migrations.py`.
"""

import json
from collections.abc import Mapping
from typing import Any

from fairsay.core.errors import UsageError
from fairsay.core.model import Model

EXACT_CUT = "exact_cut"
# Earlier releases lowered `num_hidden_layers`, which changes what these compute.
_CHANGED_BY_THEIR_DEPTH = "dory hrm_text longcat_flash minicpm minicpm3 minimax nemotron_h xlstm".split()


def upgraded_record(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Upgrade a row of `checkers`, or a member in a checker's file."""
    if not row.get("parameters"):
        return {**row, "parameters": json.dumps({"head": _head_of_format_1(row)})}
    if '"fitted_corpora"' in row["parameters"]:
        return {**row, "parameters": json.dumps(_with_corpora_as_items(json.loads(row["parameters"])))}
    return row


def upgraded_file(content: Any) -> Any:
    """Upgrade a checker's file. One that lists no items counts as fitted on the whole of its corpora."""
    if isinstance(content, dict) and not content.get("fitted_items") and isinstance(content.get("fitted_on"), dict):
        return content | {"fitted_items": content["fitted_on"].get("corpora", [])}
    return content


def cut_facts(model_type: str | None) -> dict[str, bool]:
    """Return the fact that keeps a model's features apart from those that earlier releases computed wrongly."""
    return {EXACT_CUT: True} if model_type in _CHANGED_BY_THEIR_DEPTH else {}


def refuse_inexact_cut(model: Model, model_type: str) -> None:
    """Refuse a head that was fitted on such features, as no upgrade can mend its weights."""
    if "layer" in model.facts and cut_facts(model_type).keys() - model.facts.keys():
        raise UsageError(
            f"This checker was fitted on features of {model.name} that were not its state at layer "
            f"{model.facts['layer']}. Fit it again with `fairsay train`."
        )


def _head_of_format_1(row: Mapping[str, Any]) -> dict[str, Any]:
    if row["head"] != "classifier":
        return {"name": row["head"], "answer": row["answer"]}
    facts = json.loads(row["steps"])[-1]["facts"]
    multi_label = facts.get("multi_label", False)
    joint = " or " if multi_label else " + "
    labels = [label for label in facts["labels"] if f"{joint}{label}{joint}" in f"{joint}{row['answer']}{joint}"]
    return {"name": "classifier", "labels": labels, "multi_label": multi_label}


def _with_corpora_as_items(record: dict[str, Any]) -> dict[str, Any]:
    fitted_items = [*record.get("fitted_items", []), *record.pop("fitted_corpora", [])]
    members = list(map(_with_corpora_as_items, record.get("members", [])))
    return record | {"fitted_items": fitted_items, "members": members}
