"""A checker gives verdicts: a head over a chain of steps, or over other checkers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairsay.checkers.decision import ALL, Cuts
from fairsay.checkers.heads.fitted import ByReasonHead, LinearHead, PanelHead, UnfittedHead
from fairsay.checkers.heads.reasons import ReasonHead
from fairsay.checkers.heads.replies import EntailmentHead, LanguageModelHead, PredictionHead, SupportHead
from fairsay.checkers.heads.scored import BaselineHead, ClassifierHead, ThresholdHead
from fairsay.checkers.heads.whole_text import AnyReasonHead, SpansHead
from fairsay.checkers.heads.wrappers import CascadeHead, WithReasonHead
from fairsay.checkers.strategies.steps import GENERATION, Step
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import FALSE, UNSUPPORTED, Kind, Unit

AnyHead = (
    LanguageModelHead
    | EntailmentHead
    | ClassifierHead
    | PredictionHead
    | SupportHead
    | BaselineHead
    | LinearHead
    | ByReasonHead
    | AnyReasonHead
    | UnfittedHead
    | PanelHead
    | CascadeHead
    | ThresholdHead
    | ReasonHead
    | WithReasonHead
    | SpansHead
)


@dataclass(frozen=True)
class Checker:
    """It has either `last`, the last step of its chain, or `members`. Chains that start alike share those steps."""

    model: str
    strategy: str
    head: AnyHead
    last: Step | None = None
    members: tuple["Checker", ...] = ()
    pack: str = "default"
    grounded: bool = False  # Its first reply states a fact.
    exemplars: tuple[str, ...] = ()
    ablation_of: str | None = None
    fitted_items: tuple[str, ...] = ()  # What it was fitted on: each an `item_key`, or the name of a whole corpus.

    @cached_property
    def id(self) -> str:
        """A hash of all that can change a verdict, and of the names that tables show."""
        source = self.last.id if self.last else [member.id for member in self.members]
        names = [step.model.name for step in self.chain]
        return digest(source, names, self.strategy, self.head.name, self.head.answer, self.grounded, length=10)

    @property
    def chain(self) -> list[Step]:
        """Its own steps, first to last."""
        return self.last.chain if self.last else []

    @property
    def kind(self) -> Kind:
        """The kind of item that it judges."""
        return self.last.kind if self.last else self.members[0].kind

    @property
    def explains_first(self) -> bool:
        """Whether one call explains and a later one decides."""
        return bool(self.head.answer_form) and self.chain[-1].stage != GENERATION[0]

    @property
    def unit(self) -> Unit | None:
        """What it splits a text into, if it does."""
        return self.head.unit

    @property
    def deciders(self) -> tuple["Checker", ...]:
        """The members whose scores and thresholds are this checker's."""
        return self.members[:1] if self.head.wraps_first else self.members

    @property
    def cuts(self) -> Cuts:
        """Where its scores are cut, by reason. A panel weighs its members' verdicts, and has one score."""
        return self.head.cuts or {reason: cut for member in self.deciders for reason, cut in member.cuts.items()}

    @property
    def scored_reasons(self) -> list[str]:
        """The reasons that it gives a score for."""
        return [reason for reason in self.cuts if reason != ALL]

    @property
    def thresholds(self) -> dict[str, float]:
        """The scores above which it flags an item, by reason."""
        return {reason: cut.threshold for reason, cut in self.cuts.items()}

    @property
    def reads_document(self) -> bool:
        """Whether any of its steps is shown an item's document."""
        return any(step.reads("source", "document") for step in self.steps)

    @property
    def steps(self) -> list[Step]:
        """All its steps, its members' too."""
        return [step for leaf in self.leaves() for step in leaf.chain]

    def walk(self) -> Iterator["Checker"]:
        """Yield the members at every depth, and then this checker."""
        for member in self.members:
            yield from member.walk()
        yield self

    def leaves(self) -> Iterator["Checker"]:
        """Yield the checkers with steps that this one is made of, or else itself."""
        return (part for part in self.walk() if part.last)

    def with_steps(self, change: Callable[[Step], Step]) -> "Checker":
        """Return a copy in which every step, its members' too, has gone through `change`."""
        last = None
        for step in self.chain:
            last = change(replace(step, previous=last))
        return replace(self, last=last, members=tuple(member.with_steps(change) for member in self.members))


def combine(model: str, strategy: str, head: AnyHead, members: Sequence[Checker]) -> Checker:
    """Make a checker of other checkers.

    Each member gets results of its own, over the same cached calls. Otherwise the hard items that a cascade passes on
    would count in its second checker's own score.
    """
    whole = digest(strategy, head.answer, [member.id for member in members])
    parts = [_as_part(member, f"{whole}/{index}") for index, member in enumerate(members)]
    return Checker(model, strategy, head, members=tuple(parts))


def cascade(first: Checker, second: Checker) -> Checker:
    """Make the checker that asks `second` about the items that `first` is unsure of."""
    if first.unit:
        return _split_like(first, cascade(first.members[0], second.members[0] if second.unit == first.unit else second))
    model = " > ".join(dict.fromkeys([first.model, second.model]))
    return combine(model, f"{first.strategy} > {second.strategy}", CascadeHead(), [first, second])


def by_spans(checker: Checker, unit: Unit | None) -> Checker:
    """Make the checker that has `checker` judge each sentence or paragraph of a text, if a unit is given."""
    if unit is None or checker.unit == unit:
        return checker
    checker = _without_pieces(checker, unit)
    if found := next(filter(None, (part.unit for part in checker.walk())), None):
        raise UsageError(f"{checker.strategy} already checks by {found}, and its spans cannot be split again.")
    return combine(checker.model, f"{checker.strategy} by {unit}", SpansHead(answer=unit), [checker])


def whole_and_by_piece(whole: Checker, of_piece: Checker) -> Checker:
    """Make the checker that judges a text whole and in pieces, so that harmless words around a fault do not hide it."""
    return combine(whole.model, whole.strategy, AnyReasonHead(), [whole, by_spans(of_piece, "piece")])


def with_reason(checker: Checker, reasoner: Checker) -> Checker:
    """Make the checker that asks `reasoner` what is wrong with each text or span that `checker` flags."""
    if checker.unit:
        return _split_like(checker, with_reason(checker.members[0], reasoner))
    judging = checker if checker.head.is_shown else checker.members[0]
    return combine(judging.model, judging.strategy, WithReasonHead(), [judging, reasoner])


def with_thresholds(checker: Checker, thresholds: dict[str, float], only: frozenset[str]) -> Checker | None:
    """Set a checker's thresholds, by reason or for `ALL`, and keep the reasons in `only` if it names any.

    Returns None if that leaves it no reason to check. Against a source, `false` stands for `unsupported`.
    """
    if UNSUPPORTED in checker.cuts and FALSE not in checker.cuts:
        only = only | {UNSUPPORTED} if FALSE in only else only
        thresholds = {UNSUPPORTED: thresholds[FALSE]} | thresholds if FALSE in thresholds else thresholds
    cuts = {
        reason: cut.moved_to(thresholds.get(reason, thresholds.get(ALL, cut.threshold)))
        for reason, cut in checker.cuts.items()
        if reason in only or reason == ALL or not only
    }
    if checker.cuts and not cuts:
        return None
    if checker.head.cuts:
        is_changed = {reason: cut.threshold for reason, cut in cuts.items()} != checker.thresholds
        return _renamed(replace(checker, head=checker.head.with_cuts(cuts)), checker) if is_changed else checker
    if checker.members:
        deciders = filter(None, (with_thresholds(member, thresholds, only) for member in checker.deciders))
        return _renamed(replace(checker, members=(*deciders, *checker.members[len(checker.deciders) :])), checker)
    if ALL not in thresholds:
        return checker
    return combine(checker.model, checker.strategy, ThresholdHead(threshold=thresholds[ALL]), [checker])


def with_cuts(checker: Checker, cuts: Cuts) -> Checker:
    """Give a checker that scores each reason other cuts, for the reasons that these name."""
    if own := checker.head.cuts:
        return replace(checker, head=checker.head.with_cuts({reason: cuts.get(reason, own[reason]) for reason in own}))
    deciders = [with_cuts(member, cuts) for member in checker.deciders]
    return replace(checker, members=(*deciders, *checker.members[len(deciders) :]))


def _renamed(changed: Checker, original: Checker) -> Checker:
    """Say in a checker's name how it differs from the original, so that no table passes it off as that."""
    is_narrowed = changed.scored_reasons != original.scored_reasons
    notes = [f"only {' and '.join(changed.scored_reasons)}"] if is_narrowed else []
    moved = {reason: at for reason, at in changed.thresholds.items() if at != original.thresholds.get(reason)}
    notes += [f"{reason} above {at:g}".lstrip() for reason, at in moved.items()]
    return replace(changed, strategy=f"{original.strategy} ({', '.join(notes)})") if notes else changed


def _without_pieces(checker: Checker, unit: Unit) -> Checker:
    """Have a checker judge no pieces, as its texts are split already. A sentence keeps the heads for pieces."""
    if not any(member.unit == "piece" for member in checker.members):
        return replace(checker, members=tuple(_without_pieces(member, unit) for member in checker.members))
    whole, of_piece = checker.leaves()
    assert isinstance(whole.head, ByReasonHead)
    assert isinstance(of_piece.head, ByReasonHead)
    reasons = whole.head.reasons | (of_piece.head.reasons if unit == "sentence" else {})
    return replace(
        checker, head=ByReasonHead(reasons=reasons, languages=whole.head.languages), last=whole.last, members=()
    )


def _split_like(whole: Checker, member: Checker) -> Checker:
    """Give a checker that splits texts another member. It has still seen what it was fitted on."""
    return replace(by_spans(member, whole.unit), fitted_items=whole.fitted_items)


def _as_part(member: Checker, place: str) -> Checker:
    return member.with_steps(lambda step: replace(step, part_of=digest(place, step.part_of)))
