"""The gates of `check`, which fail a build whose texts are flagged."""

from fairsay.checking.check import Check
from fairsay.core.errors import GateError, UsageError
from fairsay.core.words import counted
from fairsay.files.columns import only_calls_tools


def gate_share(fail_if_flagged: bool | None, max_flagged: float | None) -> float | None:
    """Return the share of texts that a gate lets be flagged, or None if there is no gate."""
    if fail_if_flagged and max_flagged:
        raise UsageError("--fail-if-flagged lets no text be flagged, and --max-flagged lets some. Give one of them.")
    if max_flagged is not None and not 0 <= max_flagged <= 1:
        raise UsageError("--max-flagged is a share from 0 to 1.")
    return 0 if fail_if_flagged else max_flagged


def require_at_most(check: Check, share: float) -> None:
    """Trip the gate if more than this share of texts are flagged or have no verdict, or any is unreadable.

    A blank text has no verdict. A chat in which the assistant only calls tools needs none.
    """
    verdicts = [result["verdict"] for result in check.results]
    if not all(check.texts):
        silent = only_calls_tools(check.sheet, check.options.layout)
        verdicts = [verdict for verdict, is_silent in zip(verdicts, silent, strict=True) if not is_silent]
    flagged, unjudged = verdicts.count("unacceptable"), verdicts.count(None)
    problems = [text.problem for texts in check.texts for text in texts if text.problem]
    if flagged + unjudged > share * len(verdicts) + 1e-9:
        above = f" That is {(flagged + unjudged) / len(verdicts):.1%}, and the most allowed is {share:.1%}."
        counts = f"{counted(flagged, 'text is', 'texts are')} flagged, and {counted(unjudged, 'has', 'have')}"
        raise GateError(f"{counts} no verdict.{above if share else ''}")
    if problems:
        raise GateError(f"{counted(len(problems), 'text')} could not be judged at all. The first: {problems[0]}")
    if not any(verdicts):
        raise GateError("No text got a verdict, so nothing has passed.")
