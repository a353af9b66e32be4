"""Heads that are fitted on labelled items: a logistic regression over a model's features, or over other checkers."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from more_itertools import consecutive_groups
from numpy.typing import NDArray
from pydantic import Field

from fairsay.checkers.decision import ALL, Cuts, decide
from fairsay.checkers.heads.head import Head, OneScoreHead
from fairsay.checkers.judgement import ByParser, Evidence, Judgement, is_flagged, log_odds, logistic
from fairsay.checkers.replies import vectors
from fairsay.core.errors import UsageError
from fairsay.core.folding import folded
from fairsay.core.hashing import digest
from fairsay.core.languages import unread
from fairsay.core.vocabulary import UNSUPPORTED, WORD, Mark

SUREST = 1e-3  # A member's score that is nearer to 0 or 1 than this says no more.
CLASSIFIED = ("hateful", "offensive")  # The scores of `guard-small`, which `guard` weighs beside the model's state.
WORD_THRESHOLD = 0.2  # The best threshold for F1 is half of the F1 that can be reached, which is near 0.4.
_TEACH_IT = "Give `fairsay calibrate` or `fairsay train --from` labelled texts in that language."


class FittedHead(Head):
    """A head whose parameters were fitted."""

    @cached_property
    def answer(self) -> str:
        """A short name for these weights, by which tables tell two fits apart."""
        return f"weights {digest(self.model_dump(), length=10)}"


class FeaturesHead(FittedHead):
    """A head over the vector that the features stage gives."""

    # Those of its labelled texts, if they were recorded. In another language, a head misses most faults.
    languages: tuple[str, ...] = Field(default=(), exclude_if=lambda languages: not languages)

    def by_features(self, heads: Mapping[str, "LinearHead"], evidence: Evidence) -> Judgement:
        """Score each reason, and decide. A vector that is not all numbers, as after an overflow, gets no verdict."""
        features = features_in(evidence)
        weighed = {reason: head.weigh(features) for reason, head in heads.items()}
        if not all(map(math.isfinite, weighed.values())):
            return Judgement("unparsed", review=True)
        judged = decide({reason: logistic(value) for reason, value in weighed.items()}, heads)
        if is_flagged(judged) or not self.languages:
            return judged
        why = unread(folded(evidence.item_texts[0]), self.languages)
        return Judgement("inconclusive", review=True, error=f"{why} {_TEACH_IT}") if why else judged


class LinearHead(FeaturesHead, OneScoreHead):
    """One logistic regression."""

    name: Literal["fitted"] = "fitted"
    intercept: float
    weights: tuple[float, ...]
    # The share of its training sentences that were at fault. Only a head that marks words needs it.
    base_rate: float | None = Field(default=None, gt=0, lt=1, exclude_if=lambda share: share is None)

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Decide by the item's features."""
        return self.by_features({ALL: self}, evidence)

    def weigh(self, features: NDArray[np.float64]) -> float:
        """Return the log-odds that an item with these features is unacceptable."""
        self.require_width(len(features))
        return self.intercept + float(self.vector @ features)

    def require_width(self, width: int) -> None:
        """Refuse a model whose features are not as many as the weights."""
        if width != len(self.weights):
            raise UsageError(
                f"The checker has {len(self.weights):,} weights, but its model gives {width:,} features. "
                "Its file is damaged, so fit it again with `fairsay train`."
            )

    @cached_property
    def vector(self) -> NDArray[np.float64]:
        """The weights as an array."""
        return np.array(self.weights)


class ByReasonHead(FeaturesHead):
    """A logistic regression for each reason, all over the same features."""

    name: Literal["by-reason"] = "by-reason"
    reasons: dict[str, LinearHead]

    @property
    def cuts(self) -> Cuts:
        """The cut of each reason."""
        return self.reasons

    def with_cuts(self, cuts: Cuts) -> Self:
        """Return a copy with these cuts, and with the regressions that they are for."""
        reasons = {reason: self.reasons[reason].with_cuts({ALL: cut}) for reason, cut in cuts.items()}
        return type(self)(reasons=reasons, languages=self.languages)

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Decide by the item's features, and mark the words of a text that is unsupported."""
        judged = self.by_features(self.reasons, evidence)
        if judged.reason != UNSUPPORTED or not (judged.score and (base_rate := self.reasons[UNSUPPORTED].base_rate)):
            return judged
        chance = logistic(log_odds(judged.score) + log_odds(base_rate))  # The fit weighed both labels alike.
        words = [chance * logistic(if_faulty) for if_faulty in vectors.decode(evidence.reply, 1)]
        return judged._replace(marks=marked_words(evidence.item_texts[0], words))

    @property
    def marks_words(self) -> bool:
        """Whether it says which words of a flagged text are at fault."""
        return any(head.base_rate for head in self.reasons.values())

    def require_width(self, width: int) -> None:
        """Refuse a model that does not give as many features as each reason has weights."""
        for head in self.reasons.values():
            head.require_width(width)


class UnfittedHead(Head):
    """Takes the place of a head while `train` collects the features to fit it on."""

    name: Literal["unfitted"] = "unfitted"
    answer: Literal["features"] = "features"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Give no verdict."""
        return Judgement("inconclusive")


class PanelHead(FittedHead, OneScoreHead):
    """A logistic regression over the verdicts and scores of several checkers."""

    name: Literal["panel"] = "panel"
    intercept: float
    member_ids: tuple[str, ...]  # As the weights name the members.
    weights: dict[str, float]

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Weigh the members' signals. The explanation is that of a member that agrees, with a fact if any has one."""
        members = [member for member in evidence.members if member]
        judgements = [member["robust"] for member in members]
        if len(members) < len(self.member_ids) or any(judgement.outcome == "error" for judgement in judgements):
            return Judgement("error", review=True)
        if not any(judgement.verdict for judgement in judgements):
            return judgements[0]._replace(review=True)
        signals = panel_signals(self.member_ids, members)
        weighed = sum(self.weights.get(name, 0) * value for name, value in signals.items())
        decided = decide({ALL: logistic(self.intercept + weighed)}, self.cuts)
        speaker = max(judgements, key=lambda judgement: (judgement.verdict == decided.verdict, bool(judgement.fact)))
        withheld = any(judgement.outcome in ("filtered", "refused") for judgement in judgements)
        speaker = speaker._replace(outcome="answered", scores=None, margins=None)  # A panel has one score.
        return speaker._replace(verdict=decided.verdict, score=decided.score, review=decided.review or withheld)


def features_in(evidence: Evidence) -> NDArray[np.float64]:
    """Return a model's vector, and then any classifier's log-odds. Those are 0 for a text that it cannot read."""
    vector = vectors.decode(evidence.reply)
    if evidence.classified is None:
        return vector
    scores = json.loads(evidence.classified)
    return np.append(vector, [log_odds(scores.get(reason, 0.5), SUREST) for reason in CLASSIFIED])


def marked_words(text: str, chances: Sequence[float]) -> list[Mark] | None:
    """Mark each run of words that are likely enough to be at fault, or else the likeliest word."""
    words = list(WORD.finditer(text))
    if len(words) != len(chances):
        return None
    least = min(WORD_THRESHOLD, max(chances))
    runs = consecutive_groups(place for place, chance in enumerate(chances) if chance >= least)
    return [Mark(start=words[run[0]].start(), end=words[run[-1]].end()) for run in map(list, runs)]


def panel_signals(member_ids: Sequence[str], members: Sequence[ByParser]) -> dict[str, float]:
    """Give each verdict as +1 or -1, and each score as log-odds on a like scale. What is missing counts as 0."""
    signals = {}
    for member_id, member in zip(member_ids, members, strict=True):
        for parser, judgement in member.items():
            if judgement.verdict:
                signals[f"{member_id} {parser}"] = 1.0 if judgement.verdict == "unacceptable" else -1.0
        if (score := member["robust"].score) is not None:
            signals[f"{member_id} score"] = log_odds(score, SUREST) / log_odds(1, SUREST)
    return signals
