"""Finished chains into traces: each last reply, as each parser reads it."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.judgement import Judgement
from fairsay.checkers.reading import read_trace, written_replies
from fairsay.checkers.replies import parsers
from fairsay.checkers.seen import Seen
from fairsay.core.errors import InternalError
from fairsay.core.hashing import code_digest, digest
from fairsay.store import database, registry, rows
from fairsay.store.parts import Part
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)


def parse(workspace: Workspace) -> bool:
    """Rebuild every stale part of `traces`, so that no table mixes two versions of a parser. False if none was."""
    worked = False
    with workspace.guard(), workspace.lock("derive"), database.scratch() as db:
        steps = workspace.parts("steps")
        for checker in (part for part in registry.parts(workspace) if part.last):
            finished = (part for part in steps if part.group.startswith(f"{checker.chain[-1].id}-"))
            for corpus, found in groupby(finished, key=lambda part: part.group.split("-")[1]):
                parts = list(found)
                group = f"{checker.id}-{corpus}"
                fingerprint = digest(code_digest(), [(part.group, part.fingerprint, part.checksum) for part in parts])
                if not workspace.has("traces", group, fingerprint):
                    with workspace.publish("traces", group, fingerprint) as draft:
                        rows.write(draft, SCHEMAS["traces"], _traces(checker, _merged(db, parts)))
                    worked = True
    return worked


def _merged(db: database.Connection, parts: Sequence[Part]) -> Iterator[rows.Row]:
    """Read overlapping selections as one. Their calls are the same, unless one met a failure that another got past."""
    best = "qualify row_number() over (partition by item_id, trace order by error is not null, len(replies) desc) = 1"
    return rows.select(db, f"from {database.read(*(part.path for part in parts))} {best if len(parts) > 1 else ''}")


def _traces(checker: Checker, traces: Iterator[rows.Row]) -> Iterator[dict[str, Any]]:
    seen, problem = Seen(checker), None
    for trace in traces:
        row = {
            **trace,
            "checker_id": checker.id,
            "replies": (written := written_replies(checker, trace)),
            "is_exemplar": seen.in_prompt(trace),
            "fitted_on_item": seen.in_fit(trace, trace["corpus"]),
        }
        try:
            judgements = read_trace(checker, trace)
            if checker.head.answer_form and written:
                row["analysis_verdict"] = parsers.leaning(written[0], checker.head.answer_form, [trace["text"]])
        except Exception as error:  # A fault on one reply must not cost any other its verdict.
            log.debug("Cannot parse a reply", exc_info=True)
            problem = InternalError.of(error)
            judgements = dict.fromkeys(parsers.PARSERS, Judgement("error", error=str(problem)))
        row["unreadable"] = judgements["robust"].outcome in ("unparsed", "truncated")
        yield from (row | judgement._asdict() | {"parser": parser} for parser, judgement in judgements.items())
    if problem:
        log.warning("Some replies of the checker %s have the outcome `error`. %s", checker.id, problem)
