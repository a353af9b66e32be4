"""The columns of each dataset, in DuckDB's types. A dataset is a folder of Parquet parts.

To add a column, add it here. Parts written before then read as NULL there, in the views and through `database.read`,
and `rows.write` fills it with NULL for a row that lacks it. Any other change needs a step in `migrations.py`.
"""

Schema = dict[str, str]


def _text(names: str) -> Schema:
    return dict.fromkeys(names.split(), "varchar")


_CONTENT = _text("text context document question background")
_MARKS = 'struct(start bigint, "end" bigint)[]'
_WHY = _text("explanation summary category fact analysis_verdict reason source error") | {"marks": _MARKS}
_BY_REASON = dict.fromkeys(["scores", "margins"], "map(varchar, double)")
_FLAGS = dict.fromkeys(
    ["is_exemplar", "review", "escalated", "fitted_on_item", "unreadable", "source_narrowed"], "boolean"
)
_COST = {"cost": "double"}  # Only of a checker made of checkers, whose cost differs from item to item.

ITEMS = (
    _text("corpus version item_id kind gold cluster")
    | _CONTENT
    | {"slices": "map(varchar, varchar)", "rank": "bigint", "sentence_labels": "map(varchar, varchar)"}
    | {"span_of": 'struct(item_id varchar, rank bigint, start bigint, "end" bigint)'}
    | {"reason_labels": "map(varchar, varchar)", "marked": _MARKS, "is_correction": "boolean"}
)
"""One row per item of a corpus. A part is one version of one corpus."""

CALLS = (
    _text("key model identity stage request reply reasoning outcome finish_reason choices served_by run_id")
    | dict.fromkeys(["prompt_tokens", "cached_tokens", "completion_tokens"], "bigint")
    | {"cost": "double", "latency": "double", "batched": "boolean", "departures": "varchar[]", "made_at": "double"}
)
"""One row per reply that a model gave. This is the call cache, and the only dataset that costs money to rebuild."""

STEPS = (
    _text("corpus item_id")
    | _CONTENT
    | {"rank": "bigint", "trace": "bigint", "replies": "varchar[]", "call_keys": "varchar[]"}
    | _text("outcome finish_reason choices error")
    | {"departures": "varchar[]"}
)
"""Partial traces: one row per item and trace, with the replies of a chain up to one of its steps."""

CHECKERS = (
    _text("checker_id model strategy head kind answer pack wording nli_model last_step steps identity")
    | {"traces": "bigint", "temperature": "double", "max_tokens": "bigint", "grounded": "boolean"}
    | {"ablation_of": "varchar", "exemplars": "varchar[]", "parameters": "varchar"}
    | {"repeat": "bigint", "fresh": "varchar", "gives_reasons": "boolean"}
)
"""One row per checker, with all that is needed to build it again. `steps` and `parameters` are JSON."""

TRACES = (
    _text("checker_id corpus item_id parser outcome verdict")
    | _WHY
    | _BY_REASON
    | {"trace": "bigint", "score": "double", "replies": "varchar[]", "call_keys": "varchar[]"}
    | {"departures": "varchar[]"}
    | _FLAGS
    | _COST
)
"""One row per checker, item, trace and parser: a finished trace, as that parser reads it."""

VERDICTS = (
    _text("checker_id corpus item_id parser outcome verdict")
    | _WHY
    | _BY_REASON
    | {"score": "double", "votes": "bigint", "departures": "varchar[]"}
    | _FLAGS
    | _COST
)
"""One row per checker, item and parser: the vote of its traces."""

RUNS = (
    _text("run_id name status parameters versions stages problem")
    | {"started_at": "double", "ended_at": "double", "checker_ids": "varchar[]"}
    | {"selection": "struct(corpus varchar, version varchar, item_limit bigint)[]"}
    | {"calls_made": "bigint", "calls_reused": "bigint", "calls_failed": "bigint", "cost": "double"}
)
"""One row as an attempt at a run starts, and one as it ends. `parameters`, `versions` and `stages` are JSON."""

_AUDITED = _text("model pack corpus question_id question context document answer_outcome checker label")
CHECKED = _text("run_id file text checker_id verdict outcome reason explanation spans") | {
    "row": "bigint",
    "score": "double",
    "scores": _BY_REASON["scores"],
    "review": "boolean",
    "checked_at": "double",
    "flagged_for": "varchar[]",
    **_AUDITED,
    "is_cut": "boolean",
}
"""One row per row that `check` judged, and per answer of an audit, which has a `model`.

Only `private/` has any. `spans` is JSON.
"""

SCHEMAS: dict[str, Schema] = {
    "items": ITEMS,
    "calls": CALLS,
    "steps": STEPS,
    "checkers": CHECKERS,
    "traces": TRACES,
    "verdicts": VERDICTS,
    "runs": RUNS,
    "checked": CHECKED,
}


def empty_select(schema: Schema) -> str:
    """Return a query with the schema's columns and no rows."""
    return "select " + ", ".join(f'null::{type_} as "{name}"' for name, type_ in schema.items()) + " limit 0"
