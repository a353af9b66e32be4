"""Named studies: the built-in ones, from data/studies.toml, and those of a models.toml."""

from typing import Any

from fairsay.core.errors import UsageError, unknown
from fairsay.data import DATA
from fairsay.models.config import config_path, read_config
from fairsay.plan.options import RunOptions

SEPARATE_ROWS = "separate_rows"  # The one key of a study that is no option: a row that is named runs alone.
_ROWS = ("strategies", "checkers", "classifiers", "predictions")


def find_study(options: RunOptions) -> RunOptions:
    """Return the options that the named study holds, or none if no study is named."""
    table = {name: value for name, value in _table(options).items() if name != SEPARATE_ROWS}
    try:
        if {"study", "models_file"} & table.keys():
            raise UsageError("a study cannot set `study` or `models_file`. Remove that key.")
        return RunOptions.of(**table)
    except UsageError as error:
        raise error.prefixed(f"[studies.{options.study}] in {config_path(options.models_file)}: ") from None


def with_study(options: RunOptions) -> RunOptions:
    """Fill in from the named study each option that was not given. Its strategies are chosen where they fit."""
    given = set(options.given(*RunOptions.model_fields))
    if options.model_fields_set != RunOptions.model_fields.keys():  # Prefect's form sets every field.
        given |= options.model_fields_set - {"layout"}
    study = find_study(options)
    filled = {name: getattr(study, name) for name in study.model_fields_set - given - {"strategies"}}
    if _table(options).get(SEPARATE_ROWS) and (named := options.given(*_ROWS)):
        unused = [*_ROWS, "by"] if named == ["predictions"] else _ROWS  # Predictions are on whole texts.
        filled = {name: value for name, value in filled.items() if name not in unused} | {"study": "none"}
    return options.model_copy(update=filled)


def _table(options: RunOptions) -> dict[str, Any]:
    if options.study == "none":
        return {}
    own = read_config(config_path(options.models_file)).get("studies", {})
    tables = read_config(DATA / "studies.toml")["studies"] | own
    if options.study not in tables:
        raise unknown("study", options.study, tables)
    return dict(tables[options.study])
