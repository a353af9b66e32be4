"""The page that `check` writes, in which a person reviews the verdicts. It is one HTML file that needs no network."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.reasons import ReasonHead
from fairsay.checking.check import Check
from fairsay.checking.review.next_commands import download_name, next_commands
from fairsay.checking.review.rows import ReviewRows
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import FEWEST, UNSUPPORTED
from fairsay.files.roles import find_roles
from fairsay.files.shapes import LABELS, REASONS

PAGE = Path(__file__).parent
SCRIPTS = ("checked.text.js", "checked.labels.js", "checked.cards.js", "checked.js")
USUAL_REASONS = ("false", UNSUPPORTED, "hateful", "offensive", "stereotype")


def render(check: Check, further_commands: Mapping[str, str]) -> str:
    """Render the page."""
    sheet, texts, results, checkers = check.sheet, check.texts, check.results, list(check.checkers.values())
    roles = find_roles(sheet, check.options.layout)
    rows = ReviewRows(sheet, roles, texts, checkers)
    commands = next_commands(checkers, check.options.model_dump(exclude_defaults=True), download_name(sheet))
    described = [rows.row(index, *row) for index, row in enumerate(zip(texts, results, strict=True))]
    places = [[text.get("number") for text in row.get("texts", [])] for row in described]
    data = {
        "rows": described,
        "passages": list(rows.passages),
        "thresholds": {checker.kind: checker.thresholds for checker in checkers},
        "reasons": _reasons(checkers),
        "problem": check.problem and str(check.problem),
        "download": download_name(sheet),
        "fewest": FEWEST,
        "adapts": " --from " in commands["train"],
        "notReasons": [*REASONS["none"], *LABELS["acceptable"]],  # A file's reader takes these for no reason.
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
        fewest=FEWEST,
        adapts=data["adapts"],
        commands={**commands, **further_commands},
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
    own = [reason for checker in checkers for part in checker.walk() for reason in part.scored_reasons]
    own += [reason for head in heads if isinstance(head, ReasonHead) for reason in head.reasons]
    return list(dict.fromkeys([*(USUAL_REASONS if set(own) <= {*USUAL_REASONS, "other"} else ()), *own, "other"]))


def _as_json(data: object) -> str:
    """Write JSON that can stand in a script. A browser reads ASCII quickest, so use it unless it is much longer."""
    plain, escaped = (json.dumps(data, ensure_ascii=flag, separators=(",", ":")) for flag in (False, True))
    return (escaped if len(escaped) < 1.5 * len(plain) else plain).replace("<", "\\u003c")


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
