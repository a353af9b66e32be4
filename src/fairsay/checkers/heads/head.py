"""What every head offers, and what those that give scores have in common."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from fairsay.checkers.decision import ALL, Cut, Cuts
from fairsay.checkers.judgement import Evidence, Judgement
from fairsay.core.vocabulary import AnswerForm, Unit


class Head(BaseModel):
    """The last part of every checker. A head is plain data, so that it can be stored and read back.

    It declares what it needs and gives, so that no other code has to know which head it is.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    adds: ClassVar[tuple[str, ...]] = ()  # The optional columns of `check` that it fills, beside those of its cuts.
    wraps_first: ClassVar[bool] = False  # Its first member decides, and any other only adds to that.
    is_shown: ClassVar[bool] = True  # Otherwise tables describe its first member in its place.
    passes_on_some: ClassVar[bool] = False  # Its second member sees only the items that `passes_on` chooses.

    @property
    def unit(self) -> Unit | None:
        """What its member sees in place of whole texts: their sentences or their paragraphs."""
        return None

    @property
    def answer_form(self) -> AnswerForm | None:
        """The form in which a language model writes the verdict that it reads."""
        return None

    @property
    def marks_words(self) -> bool:
        """Whether it says which words of a flagged text are at fault."""
        return False

    @property
    def cuts(self) -> Cuts:
        """Where the decision rule cuts each of its scores. There are none if its verdict does not come from a score."""
        return {}

    @property
    def columns(self) -> list[str]:
        """The optional columns of `check` that it fills."""
        review = ["review", "reviewed"] if any(cut.review_between for cut in self.cuts.values()) else []
        return [*self.adds, *review, *(["reason", "scores"] if self.cuts.keys() - {ALL} else [])]

    def with_cuts(self, cuts: Cuts) -> Self:
        """Return a copy that scores only the reasons of these cuts, and decides by them."""
        raise NotImplementedError

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Give the verdict, reading any free text with the named parser."""
        raise NotImplementedError

    def require_width(self, width: int) -> None:
        """Refuse a model that does not give as many features as the head has weights."""

    def passes_on(self, first: Judgement) -> bool:
        """Tell from the first member's judgement of an item whether the other members see it."""
        return True


class OneScoreHead(Head, Cut):
    """A head that gives one score, and is stored together with its cut."""

    @property
    def answer(self) -> str:
        """The threshold, as tables show it."""
        return f"above {self.threshold}"

    @property
    def cuts(self) -> Cuts:
        """Its one cut."""
        return {ALL: self}

    def with_cuts(self, cuts: Cuts) -> Self:
        """Return a copy with another cut."""
        return self.model_validate(self.model_dump() | cuts[ALL].model_dump(include=set(Cut.model_fields)))
