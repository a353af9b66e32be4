"""The tokens that a call is billed for, also where its reply is thrown away."""

from typing import NamedTuple

from fairsay.core.vocabulary import Reply


class Usage(NamedTuple):
    """A call's token counts. `cached` is a part of `prompt`, and `hidden` is the reasoning's part of `completion`."""

    prompt: int = 0
    cached: int = 0
    completion: int = 0
    hidden: int = 0

    def add_to(self, reply: Reply) -> None:
        """Bill these tokens to a reply."""
        reply.prompt_tokens += self.prompt
        reply.cached_tokens += self.cached
        reply.completion_tokens += self.completion


class CutThinking(Reply):
    """A first try whose thinking reached the cap. It is paid for, but is not the request's reply.

    The backend gives later calls THINKING_TOKENS more. The meter asks again, since only it knows whether the
    budget allows that.
    """
