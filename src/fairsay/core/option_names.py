"""An option has two names: a flag on the command line, and a field in Prefect's form."""

import re

from fairsay.core.process import is_deployed

# A flag that repeats takes one value at a time.
_SINGULAR = {
    "models": "model",
    "corpora": "corpus",
    "strategies": "strategy",
    "checkers": "checker",
    "classifiers": "classifier",
    "flag_labels": "flag-label",
    "reason_columns": "reason-column",
    "thresholds": "threshold",
    "ablations": "ablate",
    "from_": "from",
}
_PLURAL = {singular: plural for plural, singular in _SINGULAR.items()}
_COMMAND_OR_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z]+(?:-[a-z]+)*)")


def flag_name(option: str) -> str:
    """Return an option's flag, such as `--max-cost`."""
    return f"--{_SINGULAR.get(option, option).replace('_', '-')}"


def field_name(option: str) -> str:
    """Return the title of an option's field, such as `Max Cost`."""
    return re.sub("[_-]", " ", option).title().replace("Nli", "NLI").strip()


def for_the_reader(message: str) -> str:
    """Name fields in place of flags, in a process that runs a deployment. A quoted command keeps its flags."""
    if not is_deployed():
        return message

    def reworded(found: re.Match[str]) -> str:
        return f"“{field_name(_PLURAL.get(found[1], found[1]))}”" if found[1] else found[0]

    return _COMMAND_OR_FLAG.sub(reworded, message)
