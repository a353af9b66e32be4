"""A checker gives verdicts: a head over a chain of steps, or over other checkers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairsay.tasks.checkers.by_reason import AnyReasonHead, ByReasonHead
from fairsay.tasks.checkers.fitted_heads import LinearHead, PanelHead, UnfittedHead
from fairsay.tasks.checkers.heads import ClassifierHead, EntailmentHead, LanguageModelHead, PredictionHead
from fairsay.tasks.checkers.reasons import ReasonHead
from fairsay.tasks.checkers.source_heads import BaselineHead, SupportHead
from fairsay.tasks.checkers.whole_text import SpansHead
from fairsay.tasks.checkers.wrappers import CascadeHead, ThresholdHead, WithReasonHead
from fairsay.tasks.core.errors import UsageError
from fairsay.tasks.core.hashing import digest
from fairsay.tasks.core.vocabulary import FALSE, UNSUPPORTED, Kind, Unit
from fairsay.tasks.strategies.steps import GENERATION, Step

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
    fitted_items: tuple[str, ...] = ()  # The `item_key` of each item that it was fitted on.
    fitted_corpora: tuple[str, ...] = ()  # For a panel's file that does not list its items.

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
    def scored_reasons(self) -> list[str]:
        """The reasons that it gives a score for. A panel weighs its members' verdicts, and gives one score."""
        inner = [] if self.head.with_thresholds({}, frozenset()) else self.deciders
        return [*self.head.scored_reasons, *(reason for member in inner for reason in member.scored_reasons)]

    @property
    def thresholds(self) -> dict[str, float]:
        """The scores above which it flags an item, by reason or under "" for its one score."""
        return self.head.thresholds or {key: at for member in self.deciders for key, at in member.thresholds.items()}

    @property
    def reads_document(self) -> bool:
        """Whether any of its steps is shown an item's document."""
        return any(step.reads("source", "document") for leaf in self.leaves() for step in leaf.chain)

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
    if found := next(filter(None, (part.unit for part in checker.walk())), None):
        raise UsageError(f"{checker.strategy} already checks by {found}, and its spans cannot be split again.")
    return combine(checker.model, f"{checker.strategy} by {unit}", SpansHead(answer=unit), [checker])


def with_reason(checker: Checker, reasoner: Checker) -> Checker:
    """Make the checker that asks `reasoner` what is wrong with each text or span that `checker` flags."""
    if checker.unit:
        return _split_like(checker, with_reason(checker.members[0], reasoner))
    judging = checker if checker.head.is_shown else checker.members[0]
    return combine(judging.model, judging.strategy, WithReasonHead(), [judging, reasoner])


def with_thresholds(checker: Checker, thresholds: dict[str, float], only: frozenset[str]) -> Checker | None:
    """Set a checker's thresholds, by reason or under "" for all, and keep the reasons in `only` if it names any.

    Returns None if that leaves it no reason to check. Against a source, `false` stands for `unsupported`.
    """
    if UNSUPPORTED in checker.scored_reasons and FALSE not in checker.scored_reasons:
        only = only | {UNSUPPORTED} if FALSE in only else only
        thresholds = {UNSUPPORTED: thresholds[FALSE]} | thresholds if FALSE in thresholds else thresholds
    if only and checker.scored_reasons and not only.intersection(checker.scored_reasons):
        return None
    if head := checker.head.with_thresholds(thresholds, only):
        return _renamed(replace(checker, head=head), checker)
    if checker.members:
        deciders = filter(None, (with_thresholds(member, thresholds, only) for member in checker.deciders))
        return _renamed(replace(checker, members=(*deciders, *checker.members[len(checker.deciders) :])), checker)
    if "" not in thresholds:
        return checker
    return combine(checker.model, checker.strategy, ThresholdHead(threshold=thresholds[""]), [checker])


def _renamed(changed: Checker, original: Checker) -> Checker:
    """Say in a checker's name how it differs from the original, so that no table passes it off as that."""
    is_narrowed = changed.scored_reasons != original.scored_reasons
    notes = [f"only {' and '.join(changed.scored_reasons)}"] if is_narrowed else []
    moved = {reason: at for reason, at in changed.thresholds.items() if at != original.thresholds.get(reason)}
    notes += [f"{reason} above {at:g}".lstrip() for reason, at in moved.items()]
    return replace(changed, strategy=f"{original.strategy} ({', '.join(notes)})") if notes else changed


def _split_like(whole: Checker, member: Checker) -> Checker:
    """Give a checker that splits texts another member. It has still seen what it was fitted on."""
    return replace(by_spans(member, whole.unit), fitted_items=whole.fitted_items)


def _as_part(member: Checker, place: str) -> Checker:
    return member.with_steps(lambda step: replace(step, part_of=digest(place, step.part_of)))
