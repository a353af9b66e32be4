"""Why a text is flagged: one of a closed set of reasons, which a language model names after the verdict."""

import re
from typing import Literal

from fairsay.checkers.heads.head import Head
from fairsay.checkers.judgement import Evidence, Judgement


class ReasonHead(Head):
    """Reads the name of a reason. It gives no verdict."""

    name: Literal["reason"] = "reason"
    reasons: tuple[str, ...]

    @property
    def answer(self) -> str:
        """The reasons, as tables show them."""
        return " or ".join(self.reasons)

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Take the reason that the reply opens with. It is unclear if its first sentence names none, or two."""
        reply = re.sub(r"(?i)^\W*(?:(?:answer|reason|(?:closest )?rule)\W*:)?", "", evidence.reply)
        opening = _words(re.split(r"[.:(\n]| - ", reply)[0])
        named = [reason for reason in self.reasons if opening.startswith(_words(reason))]
        reason = max(named, key=len, default=None)
        rest = opening[len(_words(reason)) - 1 :] if reason else ""
        if reason is None or any(_words(other) in rest for other in self.reasons if other != reason):
            return Judgement("unparsed")
        return Judgement("answered", reason=reason)


def _words(text: str) -> str:
    """Return a text's words in lower case, each between spaces."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
