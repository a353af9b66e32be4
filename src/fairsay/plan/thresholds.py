"""`--only` and `--threshold`: which reasons count, and above which score a text is flagged."""

from collections.abc import Sequence

from fairsay.checkers.checker import Checker, with_thresholds
from fairsay.checkers.decision import ALL
from fairsay.core.errors import UsageError, unknown
from fairsay.core.vocabulary import FALSE, UNSUPPORTED
from fairsay.plan.options import CheckerOptions


def with_chosen_thresholds(checkers: Sequence[Checker], options: CheckerOptions) -> list[Checker]:
    """Apply the options to the checkers. A checker that is left with no reason to check is dropped."""
    thresholds, only = chosen_thresholds(options), frozenset(options.only)
    if not thresholds and not only:
        return list(checkers)
    require_reasons(options, _known_reasons(checkers))
    return list(filter(None, (with_thresholds(checker, thresholds, only) for checker in checkers)))


def require_use(options: CheckerOptions, checkers: Sequence[Checker]) -> None:
    """Refuse a reason in the options that the checkers of the texts at hand do not score."""
    if idle := {*options.only, *chosen_thresholds(options)} - {ALL, *_known_reasons(checkers)}:
        cause = "none of these texts has a source" if UNSUPPORTED in idle else "these texts are not checked for it"
        raise UsageError(f"--only or --threshold names {min(idle)}, but {cause}. Leave that reason out.")


def _known_reasons(checkers: Sequence[Checker]) -> list[str]:
    scored = [reason for checker in checkers for reason in checker.scored_reasons]
    return [*scored, FALSE] if UNSUPPORTED in scored else scored


def chosen_thresholds(options: CheckerOptions) -> dict[str, float]:
    """Read each `[REASON=]P`. A threshold for all reasons is under the key `ALL`."""
    thresholds: dict[str, float] = {}
    for given in options.thresholds:
        reason, _, number = (part.strip() for part in given.rpartition("="))
        try:
            threshold = float(number)
        except ValueError:
            threshold = 0
        if not 0 < threshold < 1:
            raise UsageError(f"--threshold takes a score between 0 and 1, as in 0.8 or hateful=0.8, but got {given!r}.")
        if thresholds.setdefault(reason, threshold) != threshold:
            raise UsageError(f"--threshold gives {reason or 'the checker'} two thresholds. Leave one out.")
    return thresholds


def require_reasons(options: CheckerOptions, scored: Sequence[str]) -> None:
    """Refuse a reason in the options that is not among those scored, or that has a threshold and does not count."""
    with_threshold = chosen_thresholds(options).keys() - {ALL}
    for reason in sorted({*options.only, *with_threshold} - set(scored)):
        if not scored:
            raise UsageError(
                f"{reason!r} is given as a reason, but this checker has one score for everything. "
                "--only and --threshold REASON=P need a checker that scores each reason, such as guard."
            )
        raise unknown("reason", reason, dict.fromkeys(scored))
    if options.only and (idle := with_threshold - {*options.only, *[UNSUPPORTED] * (FALSE in options.only)}):
        raise UsageError(
            f"--threshold names {min(idle)}, which --only leaves out. Add it there, or drop its threshold."
        )
