"""The page that `check` writes, in which a person reviews the verdicts. It is one HTML file that needs no network."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.checkers.reasons import ReasonHead
from fairsay.tasks.core.errors import FairsayError
from fairsay.tasks.core.hashing import digest
from fairsay.tasks.core.vocabulary import FEWEST, UNSUPPORTED
from fairsay.tasks.files.columns import Text
from fairsay.tasks.files.layout import Layout
from fairsay.tasks.files.roles import find_roles
from fairsay.tasks.files.sheet import Sheet
from fairsay.tasks.report.next_commands import download_name, next_commands
from fairsay.tasks.report.review_rows import Result, ReviewRows

PAGE = Path(__file__).parent / "page"
SCRIPTS = ("checked.text.js", "checked.labels.js", "checked.cards.js", "checked.js")
USUAL_REASONS = ("false", UNSUPPORTED, "hateful", "offensive", "stereotype")


def render(
    sheet: Sheet,
    texts: Sequence[Sequence[Text]],
    results: Sequence[Result],
    checkers: Sequence[Checker],
    options: Mapping[str, Any],
    problem: FairsayError | None,
) -> str:
    """Render the page. `options` are those that the check was given, and `problem` is why some of its calls failed."""
    roles = find_roles(sheet, Layout(**options.get("layout", {})))
    rows = ReviewRows(sheet, roles, texts, checkers)
    commands = next_commands(checkers, options, download_name(sheet))
    described = [rows.row(index, *row) for index, row in enumerate(zip(texts, results, strict=True))]
    places = [[text.get("number") for text in row.get("texts", [])] for row in described]
    data = {
        "rows": described,
        "passages": list(rows.passages),
        "thresholds": {checker.kind: checker.thresholds for checker in checkers},
        "reasons": _reasons(checkers),
        "problem": problem and str(problem),
        "download": download_name(sheet),
        "fewest": FEWEST,
        "byReason": "--reasons" in commands["train"],
        # It names this input, whose filters the browser keeps. An earlier release kept its labels under it too.
        "key": digest(sheet.source, list(rows.numbers), places, length=32),
    }
    script = "\n".join((PAGE / name).read_text(encoding="utf-8") for name in SCRIPTS)
    style = (PAGE / "checked.css").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string((PAGE / "checked.html").read_text(encoding="utf-8")).render(
        input=Path(sheet.source).name,
        columns="" if sheet.is_of_texts else str(roles),
        checkers=_names(checkers),
        now=datetime.now().astimezone(),
        version=metadata.version("fairsay"),
        has_scores=any(result["score"] is not None for result in results),
        has_reasons=any(checker.scored_reasons for checker in checkers),
        has_review=any("review" in result for result in results),
        thresholds={reason: value for checker in checkers for reason, value in checker.thresholds.items()},
        problem=data["problem"],
        download=data["download"],
        commands=commands,
        # Only this script and this style apply, whatever a text holds.
        script=Markup(script),
        script_hash=_hash(script),
        style=Markup(style),
        style_hash=_hash(style),
        data=Markup(_as_json(data)),
    )


def _names(checkers: Sequence[Checker]) -> dict[tuple[str, str], list[str]]:
    """Map each strategy and model to its ids, of which there is one for each kind of item."""
    names: dict[tuple[str, str], list[str]] = {}
    for checker in checkers:
        names.setdefault((checker.strategy, checker.model), []).append(checker.id)
    return names


def _reasons(checkers: Sequence[Checker]) -> list[str]:
    """List the reasons that a reviewer can give: the usual ones, unless the checkers have others of their own."""
    heads = [part.head for checker in checkers for part in checker.walk()]
    own = [reason for head in heads for reason in head.scored_reasons]
    own += [reason for head in heads if isinstance(head, ReasonHead) for reason in head.reasons]
    return list(dict.fromkeys([*(USUAL_REASONS if set(own) <= {*USUAL_REASONS, "other"} else ()), *own, "other"]))


def _as_json(data: object) -> str:
    """Write JSON that can stand in a script. A browser reads ASCII quickest, so use it unless it is much longer."""
    plain, escaped = (json.dumps(data, ensure_ascii=flag, separators=(",", ":")) for flag in (False, True))
    return (escaped if len(escaped) < 1.5 * len(plain) else plain).replace("<", "\\u003c")


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
