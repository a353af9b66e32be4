"""The columns of each folder of Parquet parts, in DuckDB's types."""

FORMAT_VERSION = 1

Schema = dict[str, str]


def _text(names: str) -> Schema:
    return dict.fromkeys(names.split(), "varchar")


_CONTENT = _text("text context document question")
_GROUNDING = _text("explanation summary category fact analysis_verdict")

SCHEMAS: dict[str, Schema] = {
    "items": _text("corpus version item_id kind gold cluster")
    | _CONTENT
    | {"slices": "map(varchar, varchar)", "rank": "bigint"},
    "calls": _text("key model identity stage request reply reasoning outcome finish_reason choices served_by run_id")
    | dict.fromkeys(["prompt_tokens", "cached_tokens", "completion_tokens"], "bigint")
    | {"cost": "double", "latency": "double", "batched": "boolean", "departures": "varchar[]", "made_at": "double"},
    # Trails: one row an item and trace, with the replies of a chain up to one of its steps.
    "steps": _text("corpus item_id")
    | _CONTENT
    | {"rank": "bigint", "trace": "bigint", "replies": "varchar[]", "call_keys": "varchar[]"}
    | _text("outcome finish_reason choices error")
    | {"departures": "varchar[]"},
    "checkers": _text("checker_id model strategy head kind answer pack wording nli_model last_step steps identity")
    | {"traces": "bigint", "temperature": "double", "max_tokens": "bigint", "grounded": "boolean"}
    | _text("ablation_of")
    | {"exemplars": "varchar[]"},
    "traces": _text("checker_id corpus item_id parser outcome verdict error")
    | _GROUNDING
    | {"trace": "bigint", "score": "double", "replies": "varchar[]", "call_keys": "varchar[]"}
    | {"departures": "varchar[]", "is_exemplar": "boolean"},
    "verdicts": _text("checker_id corpus item_id parser outcome verdict")
    | _GROUNDING
    | {"score": "double", "votes": "bigint", "departures": "varchar[]", "is_exemplar": "boolean"},
    "runs": _text("run_id name status parameters versions stages problem")
    | {"started_at": "double", "ended_at": "double", "checker_ids": "varchar[]"}
    | {"selection": "struct(corpus varchar, version varchar, item_limit bigint)[]"}
    | {"calls_made": "bigint", "calls_reused": "bigint", "calls_failed": "bigint", "cost": "double"},
}


def empty_select(schema: Schema) -> str:
    return "select " + ", ".join(f'null::{type_} as "{name}"' for name, type_ in schema.items()) + " limit 0"
