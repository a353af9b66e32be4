"""The `openai:` backend under a meter, with no flow or workspace around it. A case then takes milliseconds."""

from pathlib import Path

from fairsay.core.errors import StoppedError
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import Request
from fairsay.models.backends.openai import OpenAI
from fairsay.store.calls.meter import Account, Meter


def question(text="Well?", **fields):
    return Request("m", [{"role": "user", "content": text}], **{"max_tokens": 128} | fields)


class Metered:
    """One run of one model. `rows` has the stored calls, and `failures` the others."""

    def __init__(self, server, max_cost=None, **settings):
        quick = {"model": "openai:m", "base_url": server.url, "backoff_seconds": 0.001, "poll_seconds": 0.001}
        self.model = Model("m", ModelSpec(**quick | settings), {}, Path("notes"))
        self.backend = OpenAI(self.model)
        self.account = Account(max_cost=max_cost)
        self.rows, self.failures = [], []

    def ask(self, requests=1):
        """Make one stage's calls, given as a list or a count. False where the budget ran out."""
        if isinstance(requests, int):
            requests = [question(f"Statement {number}.") for number in range(requests)]
        meter = Meter(self.model, self.rows, self.account, self.account.open("m", "1"), self.failures)
        try:
            meter.ask(self.backend.generate, iter(requests), len(requests), lambda *_: None)
        except StoppedError as stop:
            if "--max-cost" not in str(stop):
                raise
            return False
        return True

    @property
    def outcomes(self):
        return [row["outcome"] for row in self.rows + self.failures]
