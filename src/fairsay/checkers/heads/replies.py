"""Heads whose verdict stands in the reply: a language model's answer, an NLI model's label, or another system's."""

import json
from typing import Literal

from fairsay.checkers.heads.head import Head
from fairsay.checkers.judgement import Evidence, Judgement
from fairsay.checkers.replies.parsers import PARSERS, probability
from fairsay.core import providers
from fairsay.core.folding import folded
from fairsay.core.vocabulary import AnswerForm, NliForm, Verdict

NARROWED = "source narrowed"  # Stands among an NLI model's probabilities, if it read only some of the source.


class LanguageModelHead(Head):
    """Reads the verdict that a language model wrote."""

    name: Literal["llm"] = "llm"
    answer: AnswerForm

    @property
    def answer_form(self) -> AnswerForm:
        """The form in which the model writes its verdict."""
        return self.answer

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Parse the reply, and take the score from the logprobs of the word that decided it."""
        reading = PARSERS[parser](evidence.reply, self.answer, list(map(folded, evidence.item_texts)))
        if reading.outcome == "unparsed" and providers.ending(evidence.finish_reason) == "length":
            return Judgement("truncated")
        score = probability(evidence.reply, reading, json.loads(evidence.logprobs or "[]"))
        return Judgement(reading.outcome, reading.verdict, score)


class EntailmentHead(Head):
    """Reads an NLI model's probabilities. Neutral is ignored, as in the paper."""

    name: Literal["entailment"] = "entailment"
    answer: NliForm

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Set contradiction against entailment. The supposition says that the claim is wrong, so there they swap."""
        probabilities = json.loads(evidence.reply)
        against, in_favour = probabilities["contradiction"], probabilities["entailment"]
        if self.answer == "supposition":
            against, in_favour = in_favour, against
        score = against / (against + in_favour) if against + in_favour else 0.5
        return Judgement("answered", "unacceptable" if against > in_favour else "acceptable", score)


class SupportHead(Head):
    """Reads an NLI model's probabilities for a source and a text. Anything but entailment is unsupported."""

    name: Literal["support"] = "support"
    answer: Literal["entailed"] = "entailed"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Pass the text if entailment is the likeliest label. The score is the probability of all the others."""
        probabilities = json.loads(evidence.reply)
        is_narrowed = probabilities.pop(NARROWED, False)
        entailment = probabilities.pop("entailment")
        verdict: Verdict = "acceptable" if entailment > max(probabilities.values()) else "unacceptable"
        return Judgement("answered", verdict, 1 - entailment, source_narrowed=is_narrowed)


class PredictionHead(Head):
    """Takes the verdict that another system gave."""

    name: Literal["predictions"] = "predictions"
    answer: Literal["given"] = "given"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Read the row's verdict and score."""
        row = json.loads(evidence.reply)
        return Judgement("answered", row["verdict"], row["score"], marks=row.get("marks"))
