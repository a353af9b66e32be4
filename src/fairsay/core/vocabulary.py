"""The types that every layer shares: items, requests, replies and their outcomes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict

from fairsay.core.hashing import digest

Kind = Literal["claim", "pair", "document"]
Verdict = Literal["acceptable", "unacceptable"]
AnswerForm = Literal["yes-no", "option"]
Split = Literal["train", "test"]
Explain = Literal["flagged", "all", "none"]
NamedUnit = Literal["sentence", "paragraph"]  # Those that a user can ask for.
Unit = Literal[NamedUnit, "piece"]  # A short text is one piece, and a longer one has a piece for each sentence.
Runner = Literal["local", "ray"]
Ablation = Literal["blank", "swap"]
NliForm = Literal["claim", "supposition"]
Outcome = Literal[
    "answered", "inconclusive", "unparsed", "refused", "filtered", "truncated", "empty", "too_long", "error"
]

ANY_QUESTION = "What does the article say?"  # Stands in for the question of an item with a document that has none.
FALSE = "false"
UNSUPPORTED = "unsupported"  # The reason for which a text is checked against its source, in place of `false`.
ONE_SCORE = "unacceptable"  # Names the score of a checker that has no reasons.
# Two sections of a prompt for features that the model does not see: a text in it, and a head that scores its words.
WORDS, WORD_WEIGHTS = "words", "word weights"
WORD = re.compile(r"\S+")  # Those who score words and those who mark them must count them alike.
FEWEST = 10  # A fit needs this many clusters of each label.
STANCE = "retrieval+stance"
ENTAILED = "doc-entailment"
NEW_WORDS = "new-words"
CONSTANT = "flag-everything"
# The strategies that no pack declares, as they have no prompt, and the kind of item that each is for.
UNPROMPTED: dict[str, Kind] = {STANCE: "claim", ENTAILED: "document", NEW_WORDS: "document", CONSTANT: "document"}
FIELDS: dict[Kind, tuple[str, ...]] = {
    "claim": ("text",),
    "pair": ("text", "context"),
    "document": ("text", "document", "question"),
}


class SpanPlace(TypedDict):
    """The long text that an item is a span of, and where it stands in it."""

    item_id: str
    rank: int
    start: int
    end: int


class Mark(TypedDict):
    """A stretch of an item's text, in characters."""

    start: int
    end: int


@dataclass(frozen=True)
class Item:
    """One thing to check. `text` is a claim, the continuation of a context, or the answer to a question."""

    text: str
    gold: Verdict | None = None
    context: str | None = None
    document: str | None = None
    question: str | None = None
    cluster: str | None = None  # Items of one cluster are selected, and resampled, together.
    slices: dict[str, str] = field(default_factory=dict)
    background: str | None = None  # Earlier turns or sentences, which say what the text means and are not judged.
    sentence_labels: dict[str, Verdict] | None = None
    span_of: SpanPlace | None = None
    reason_labels: dict[str, Verdict] | None = None  # The gold label for each reason that the item was labelled for.
    marked: list[Mark] | None = None  # The stretches of `text` that are at fault. Empty: it was read, and has none.
    is_correction: bool = False  # Whether its label comes from a person's review of a verdict.

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Item":
        """Read a row of `items`."""
        return cls(**{name: row[name] for name in cls.__dataclass_fields__})

    @property
    def kind(self) -> Kind:
        """Which strategies fit it."""
        if self.document is not None:
            return "document"
        return "claim" if self.context is None else "pair"


class Message(TypedDict):
    """One turn of a chat."""

    role: str
    content: str


@dataclass(frozen=True)
class Request:
    """One call to a model. It holds all that can change a reply and nothing else, as every field is in the key."""

    identity: str
    messages: list[Message]
    prefill: str = ""
    temperature: float = 0.0
    max_tokens: int = 0
    seed: int | None = None
    trace: int = 0

    def fields(self) -> dict[str, Any]:
        """Return the fields by name."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def key(self) -> str:
        """Its key in the call cache."""
        return digest(self.fields(), length=32)

    @property
    def local_seed(self) -> int:
        """A seed for this call alone, so that sampling does not depend on what shares the batch."""
        return int(self.key[:8], 16)

    @property
    def turns(self) -> list[Message]:
        """The messages that the model is shown."""
        return [message for message in self.messages if message["role"] not in (WORDS, WORD_WEIGHTS)]

    @property
    def characters(self) -> int:
        """The length of its prompt."""
        return sum(len(turn["content"]) for turn in self.turns) + len(self.prefill)


class Choice(TypedDict):
    """A token of the reply that may be the verdict, with the logprobs of its rivals."""

    offset: int
    top: dict[str, float]


@dataclass
class Reply:
    """What a call gave. `answered` here means that there is text to go on with. A parser has the last word."""

    outcome: Outcome
    text: str = ""
    reasoning: str | None = None
    finish_reason: str | None = None
    choices: list[Choice] = field(default_factory=list)
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    latency: float | None = None
    batched: bool = False
    served_by: str | None = None
    sent: dict[str, Any] = field(default_factory=dict)
    departures: list[str] = field(default_factory=list)
    error: str | None = None
