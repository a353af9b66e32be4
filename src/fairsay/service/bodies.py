"""What a client may send, and how much of it."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Explain
from fairsay.files.limits import MOST_LEVELS, is_too_deep
from fairsay.files.passages import joined_passages
from fairsay.files.sheet import Sheet, as_text, of_texts
from fairsay.files.transcripts import joined
from fairsay.service.errors import ApiError

MOST_BYTES = 2**21
MOST_TEXTS = 256
MOST_CHARACTERS = 250_000  # A question, context or document counts once for each text, as it goes with each.
MOST_SPANS = 2_000


class Body(BaseModel):
    """A request's JSON. A field's description completes the sentence "It must be"."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def read(cls, content: bytes) -> Self:
        """Parse a request's body, or say what is wrong with it."""
        try:
            fields = json.loads(content, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise ApiError(400, "invalid_json", f"The body is not JSON: {error}.") from None
        if is_too_deep(fields):
            raise ApiError(400, "invalid_json", f"The body is nested more than {MOST_LEVELS} deep.")
        if not isinstance(fields, dict):
            raise ApiError(400, "invalid_json", 'The body must be a JSON object, such as {"input": "A text."}.')
        if unknown := fields.keys() - cls.model_fields.keys():
            message = f"Unknown field {min(unknown)[:80]!r}. The fields are: {', '.join(cls.model_fields)}."
            raise ApiError(400, "unknown_field", message)
        if isinstance(fields.get("input"), list) and len(fields["input"]) > MOST_TEXTS:
            message = f"`input` has {len(fields['input']):,} texts, and the limit is {MOST_TEXTS}. Send fewer at once."
            raise ApiError(413, "too_many_texts", message, "input")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise cls._invalid(str(error.errors()[0]["loc"][0])) from None

    def sheet(self) -> Sheet:
        """Return the texts as the rows that `check` would make of them."""
        raise NotImplementedError

    @classmethod
    def _invalid(cls, name: str) -> ApiError:
        description = cls.model_fields[name].description or ""
        return ApiError(400, "invalid_field", f"`{name}` must be {description[0].lower()}{description[1:]}", name)

    def _within_limits(self, texts: list[str], **shared: Any) -> Sheet:
        if not texts:
            raise self._invalid("input")
        characters = sum(map(len, texts)) + len(texts) * sum(len(as_text(value)) for value in shared.values())
        if characters > MOST_CHARACTERS:
            message = (
                f"The request has {characters:,} characters, and the limit is {MOST_CHARACTERS:,}. A question, context "
                "or document counts once for each text. Send fewer or shorter texts."
            )
            raise ApiError(413, "too_many_characters", message, "input")
        try:
            return of_texts(texts, **shared)
        except UsageError as error:
            raise ApiError(400, "unsupported_input", str(error), "input") from None


class CheckBody(Body):
    """Texts to check, with what they have in common."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "Bats are blind."}]})

    input: str | list[str] = Field(description="A text, or a list of one or more texts.")
    context: str | None = Field(default=None, description="The sentence that the texts continue.")
    document: str | list[str | dict[str, Any]] | None = Field(
        default=None,
        description="The texts' source: a text, or a list of passages, each a text or an object with `page_content`.",
    )
    question: str | None = Field(default=None, description="The text of the question that the texts answer.")
    explain: Explain | None = Field(
        default=None, description='"flagged", "all" or "none", for the verdicts that a language model explains.'
    )

    def sheet(self) -> Sheet:
        """Return a row for each text."""
        if isinstance(self.document, list) and joined_passages(self.document) is None:
            raise self._invalid("document")
        texts = [self.input] if isinstance(self.input, str) else self.input
        return self._within_limits(texts, context=self.context, document=self.document, question=self.question)


class ModerationBody(Body):
    """OpenAI's request for a moderation."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "Bats are blind."}]})

    input: str | list[str] | list[dict[str, Any]] = Field(
        description='A text, a list of one or more texts, or a list of parts such as {"type": "text", "text": "Hi."}.'
    )
    model: str | None = Field(default=None, description="A name, which has no effect: the server has one checker.")

    def sheet(self) -> Sheet:
        """Return a row for each text. A list of parts is one text, as it is for OpenAI."""
        given: list[Any] = [self.input] if isinstance(self.input, str) else self.input
        if given and isinstance(given[0], dict):
            given = [joined(map(self._text_of, given))]
        return self._within_limits(given)

    def _text_of(self, part: dict[str, Any]) -> str:
        if isinstance(kind := part.get("type"), str) and kind != "text":
            message = f"`input` has a part of type {kind[:80]!r}, but only text can be checked. Leave images out."
            raise ApiError(400, "unsupported_input", message, "input")
        text = part.get("text")
        if not isinstance(text, str) or part != {"type": "text", "text": text}:
            raise self._invalid("input")
        return text


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ApiError(400, "invalid_json", "The body gives a field twice, so that one value would go unchecked.")
    return fields
