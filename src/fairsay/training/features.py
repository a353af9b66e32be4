"""The vectors that a fit reads."""

from collections.abc import Callable, Sequence

from fairsay.checkers.asking import Asking
from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.fitted import features_in
from fairsay.checkers.judge import run_chain
from fairsay.checkers.judgement import Evidence
from fairsay.checkers.reading import evidence_in
from fairsay.checking.cached import Evaluator
from fairsay.core.vocabulary import Item
from fairsay.training.regression import Floats


def vectors_of(
    wanted: Sequence[tuple[Checker, Item]], run: Evaluator, read: Callable[[Evidence], Floats] = features_in
) -> list[Floats | None]:
    """Return the features that each checker gives its item, or None where it gives none."""
    checkers = {checker.id: checker for checker, _ in wanted}
    items = {name: {id(item): item for checker, item in wanted if checker.id == name} for name in checkers}

    def features() -> Asking[dict[tuple[str, int], Floats]]:
        found = {}
        for name, checker in checkers.items():
            traces = yield from run_chain(checker, list(items[name].values()), {})
            for key, [trace] in zip(items[name], traces, strict=True):
                if trace["outcome"] == "answered":
                    found[name, key] = read(evidence_in(checker, trace))
        return found

    found = run(list({id(item): item for _, item in wanted}.values()), list(checkers.values()), features())
    return [found.get((checker.id, id(item))) for checker, item in wanted]
