"""Heads that need no fit, and hand a score to the decision rule: a classifier's, a baseline's or another checker's."""

import json
from typing import ClassVar, Literal, Self

from fairsay.checkers.decision import ALL, Cut, Cuts, decide
from fairsay.checkers.heads.head import Head, OneScoreHead
from fairsay.checkers.judgement import Evidence, Judgement, is_flagged
from fairsay.core.hashing import digest

UNREAD = "not read"  # Stands among a classifier's probabilities, and says what it could not read of the text.
_EVEN = Cut(threshold=0.5)
_NO_SCORE = "The checker gave no score that --threshold could be applied to."


class ClassifierHead(Head):
    """Reads a text classifier's probabilities for the labels that mean unacceptable."""

    name: Literal["classifier"] = "classifier"
    labels: tuple[str, ...]
    multi_label: bool
    chosen: dict[str, Cut] | None = None  # None: each score is cut at 0.5.

    @property
    def answer(self) -> str:
        """The flagged labels, as tables show them, and a short name for any chosen cuts."""
        labels = (" or " if self.multi_label else " + ").join(self.labels)
        return f"{labels}, cuts {digest(self.model_dump(), length=6)}" if self.chosen else labels

    @property
    def cuts(self) -> Cuts:
        """Each of several independent labels is a reason with a cut of its own. Exclusive labels make one score."""
        reasons = self.labels if self.multi_label and len(self.labels) > 1 else [ALL]
        return self.chosen or dict.fromkeys(reasons, _EVEN)

    def with_cuts(self, cuts: Cuts) -> Self:
        """Return a copy with these cuts, and with the labels that they are for."""
        labels = self.labels if ALL in cuts else tuple(cuts)
        return type(self)(labels=labels, multi_label=self.multi_label, chosen=dict(cuts))

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Take each label's probability as its reason's score, or else add them up. What is not read never passes."""
        probabilities, cuts = json.loads(evidence.reply), self.cuts
        unread = probabilities.pop(UNREAD, None)
        if probabilities:
            scores = {label: probabilities[label] for label in self.labels}
            judged = decide({ALL: min(1, sum(scores.values()))} if ALL in cuts else scores, cuts)
            if is_flagged(judged) or not unread:
                return judged
        return Judgement("inconclusive", review=True, error=unread)


class BaselineHead(OneScoreHead):
    """Reads the score of a rule that needs no model."""

    name: Literal["baseline"] = "baseline"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Decide by the reply, which is the score."""
        return decide({ALL: float(evidence.reply)}, self.cuts)


class ThresholdHead(OneScoreHead):
    """Decides by the score of a checker that has no cut of its own."""

    name: Literal["threshold"] = "threshold"

    wraps_first: ClassVar[bool] = True

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Decide by the member's score. An item that has none gets no verdict."""
        [member] = evidence.members
        judged = member[parser] if member else Judgement("error")
        if judged.verdict is None:
            return judged
        if judged.score is None:
            return judged._replace(outcome="inconclusive", verdict=None, error=_NO_SCORE)
        return judged._replace(verdict=decide({ALL: judged.score}, self.cuts).verdict)
