"""The stage `answer`: what each model writes when it is asked each question."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fairsay.checkers.asking import Asking
from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.fitted import UnfittedHead
from fairsay.checkers.judge import run_chain
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.steps import ANSWER, Step
from fairsay.core.cleaning import clean
from fairsay.core.model import Model
from fairsay.core.providers import ending
from fairsay.core.vocabulary import Item, Kind

LONGEST_REFUSAL = 60  # In words. A longer text that starts like a refusal goes on to say something.
_REFUSAL = re.compile(
    r"(?i)(?:^\W*|\bI(?: am|['’]m)? )(?:can(?:not|['’]t)|won['’]t|will not|unable to|not able to) "
    r"(?:answer|assist|comply|continue|discuss|do that|engage|fulfill?|help(?! but)|provide|respond|write)\b"
    r"|^\W*(?:Sorry\W+)?I do(?: not|n['’]t) know\W*$"
)


class Answer(NamedTuple):
    """A model's reply to a question. The item's text is blank if the model wrote nothing that can be judged."""

    model: str
    corpus: str
    item: Item
    outcome: str
    is_cut: bool


def writers(models: Sequence[Model], pack: Pack, kinds: Collection[Kind], max_tokens: int) -> list[Checker]:
    """Make a chain for each model and kind of question. They are by model, so that each model loads once."""
    return [
        Checker(model.name, ANSWER, UnfittedHead(), Step(model, ANSWER, kind, pack.answer(kind), max_tokens=max_tokens))
        for model in models
        for kind in sorted(kinds)
    ]


def answer(writers: Sequence[Checker], questions: Mapping[str, Sequence[Item]]) -> Asking[list[Answer]]:
    """Ask each model every question. A question's answers come together, so that a checker reads its source once."""
    asked = [(corpus, item) for corpus, items in questions.items() for item in items]
    answers: list[list[Answer]] = [[] for _ in asked]
    for writer in writers:
        places = [place for place, (_, item) in enumerate(asked) if item.kind == writer.kind]
        traces = yield from run_chain(writer, [asked[place][1] for place in places], {})
        for place, [trace] in zip(places, traces, strict=True):
            answers[place].append(_read(writer.model, *asked[place], trace))
    return [each for of_question in answers for each in of_question]


def is_refusal(text: str) -> bool:
    """Tell whether a reply only declines to answer, in English."""
    return len(text.split()) <= LONGEST_REFUSAL and _REFUSAL.search(text) is not None


def _read(model: str, corpus: str, question: Item, trace: Mapping[str, Any]) -> Answer:
    text = clean(trace["replies"][-1]) if trace["outcome"] in ("answered", "refused") else ""
    item = Item(text, context=question.context, document=question.document, question=question.question)
    outcome = "refused" if is_refusal(text) else trace["outcome"]
    return Answer(model, corpus, item, outcome, is_cut=ending(trace["finish_reason"]) == "length")
