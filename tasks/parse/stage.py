"""Trails into traces: each final reply, as each parser reads it."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from fairsay.tasks.method import grounding, heads, parsers
from fairsay.tasks.method.hashing import code_digest, digest
from fairsay.tasks.method.steps import GENERATION, RETRIEVAL, passages
from fairsay.tasks.store import database, rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import Part, Workspace


def parse(workspace: Workspace) -> bool:
    """Rebuild every stale part in the workspace, so that no table mixes two versions of a parser."""
    worked = False
    code = code_digest(parse, passages, grounding, heads, *parsers.PARSERS.values())
    with workspace.guard(), workspace.lock("derive"), database.scratch() as db:
        partial_traces = workspace.parts("steps")
        for checker in rows.select(db, f"from {database.read(workspace.root / 'checkers')}"):
            own = (part for part in partial_traces if part.group.startswith(checker["last_step"]))
            for corpus, found in groupby(own, key=lambda part: part.group.split("-")[1]):
                parts = list(found)
                group = f"{checker['checker_id']}-{corpus}"
                fingerprint = digest(code, [(part.group, part.fingerprint) for part in parts])
                if not workspace.has("traces", group, fingerprint):
                    with workspace.publish("traces", group, fingerprint) as draft:
                        rows.write(draft, SCHEMAS["traces"], _traces(checker, _merged(db, parts)))
                    worked = True
    return worked


def _merged(db: database.Connection, parts: Sequence[Part]) -> Iterator[rows.Row]:
    """Selections overlap. Their calls are the same, unless one of them met a failure that another got past."""
    best = "qualify row_number() over (partition by item_id, trace order by error is not null, len(replies) desc) = 1"
    return rows.select(db, f"from {database.read(*(part.path for part in parts))} {best if len(parts) > 1 else ''}")


def _traces(checker: rows.Row, partial_traces: Iterator[rows.Row]) -> Iterator[dict[str, Any]]:
    exemplars = {_squeezed(text) for text in checker["exemplars"]}
    stages = [step["stage"] for step in json.loads(checker["steps"])]
    for partial_trace in partial_traces:
        replies = dict(zip(stages, partial_trace["replies"], strict=False))
        written = [replies[stage] for stage in GENERATION if replies.get(stage)]
        row = {
            **partial_trace,
            "checker_id": checker["checker_id"],
            "is_exemplar": _squeezed(partial_trace["text"]) in exemplars,
        }
        found = [passages(replies[RETRIEVAL])] if replies.get(RETRIEVAL) else []
        row |= {"replies": written, "explanation": "\n".join(written + found) or None}
        if checker["grounded"] and written:
            row |= grounding.read_grounding(written[0])._asdict()
        if checker["head"] == "llm" and written:
            row["analysis_verdict"] = parsers.leaning(written[0], checker["answer"], [partial_trace["text"]])
        for name, parser in parsers.PARSERS.items():
            yield (
                row
                | {"parser": name}
                | heads.judge(checker["head"], checker["answer"], partial_trace, parser)._asdict()
            )


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())
