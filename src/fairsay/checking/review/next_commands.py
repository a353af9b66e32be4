"""The commands that take the labels from the review page further. They fit the checker that the page is of."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import FEATURES, GENERATION
from fairsay.core.errors import UsageError
from fairsay.core.model import Model
from fairsay.core.option_names import flag_name
from fairsay.files.sheet import Sheet
from fairsay.models.config import config_path, find_spec
from fairsay.plan.named import starting_point
from fairsay.store.checker_file import CheckerFile

_PLACES = ("workspace", "models_file")
_DEFINING = (  # The options that make a checker what it is.
    *("checkers", "models", "strategies", "only", "thresholds", "escalate", "by", "reasons", "collection"),
    *("traces", "entail", "nli_model", "nli_form", "prompts", "data"),
)


def download_name(sheet: Sheet) -> str:
    """Name the file of labels after the input, in characters that neither a browser nor a shell changes."""
    words = re.findall(r"[^\W_]+", Path(Path(sheet.source).name.removesuffix(".gz")).stem)
    return f"{'-'.join(['reviewed', *words])}.jsonl"


def next_commands(checkers: Sequence[Checker], options: Mapping[str, Any], labels: str) -> dict[str, str]:
    """Return the command lines that read the file `labels`: `run`, `train` and, for one plain strategy, `calibrate`."""
    shared = {"corpora": labels} | {name: options.get(name) for name in _PLACES}
    defining = {name: options.get(name) for name in _DEFINING}
    if not options.get("checkers"):  # `run` would take every strategy, where `check` chose one for each kind of item.
        defining["strategies"] = list(dict.fromkeys(next(checker.leaves()).strategy for checker in checkers))
    unit = next((checker.unit for checker in checkers if checker.kind != "document"), None)
    training: dict[str, Any] = {"reasons": any(checker.scored_reasons for checker in checkers), "by": unit}
    training = _features(checkers, options.get("models_file")) | training | {"out": _unused_name("mine", ".json")}
    if len(named := options.get("checkers", [])) == 1 and (start := starting_point(named[0])):
        training = {"from_": named[0], "out": _unused_name("mine", ".json" if isinstance(start, CheckerFile) else "")}
    commands = {"run": command_line("run", shared | defining), "train": command_line("train", shared | training)}
    if len(checkers) == 1 and checkers[0].head.answer_form:
        commands["calibrate"] = command_line("calibrate", shared | {"out": _unused_name("panel", ".json")})
    return commands


def _features(checkers: Sequence[Checker], models_file: str | None) -> dict[str, Any]:
    """Choose the checkers' own model and layer if `train` can read its states. Otherwise `train` takes its default."""
    steps = (step for checker in checkers for step in checker.steps)
    for model in (step.model for step in steps if step.stage in (FEATURES, *GENERATION)):
        if model.spec.backend == "hf":
            return {"models": _known_name(model, models_file), "layer": model.facts.get("layer")}
    return {}


def _known_name(model: Model, models_file: str | None) -> str:
    """A checker's file may call its model by an alias that only the machine of the fit had."""
    try:
        find_spec(model.name, config_path(models_file))
    except UsageError:
        return model.spec.model
    return model.name


def _unused_name(stem: str, extension: str) -> str:
    """Name a new file, so that the command does not replace the checker that is in use."""
    names = (f"{stem}{extension}" if number == 1 else f"{stem}-{number}{extension}" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def command_line(name: str, options: Mapping[str, Any]) -> str:
    """Write a command with its options as flags, for a shell."""
    words = ["fairsay", name]
    for option, given in options.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            words += [flag_name(option)] if value is True else [flag_name(option), str(value)]
    return shlex.join(words)
