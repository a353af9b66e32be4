"""The tokens and cost that calls would take, found without making them."""

import json
from collections.abc import Iterable, Iterator, Sequence

from fairsay.checkers.strategies.steps import RETRIEVAL
from fairsay.core.model import Model
from fairsay.core.vocabulary import Request
from fairsay.store import database
from fairsay.store.calls.meter import Tally
from fairsay.store.calls.stored import calls_of
from fairsay.store.workspace import Workspace

CHARACTERS_PER_TOKEN = 4
PASSAGES_CHARACTERS = 800  # About as long as all that a search finds for a claim.


def stand_ins(
    stores: Sequence[Workspace], model: Model, requests: Iterable[Request], tally: Tally
) -> Iterator[tuple[str, str]]:
    """Add each request to the tally. Yield its key with a stand-in reply of the usual length, for later stages."""
    with database.connect() as db:
        query = f"select avg(completion_tokens) from {calls_of(model, stores)} where stage = ?"
        [(usual,)] = db.execute(query, [tally.stage]).fetchall()
    for request in requests:
        cap = request.max_tokens + model.spec.thinking_tokens
        length = round(min(usual, cap) if usual else cap / 2)
        tally.made += 1
        tally.prompt_tokens += request.characters // CHARACTERS_PER_TOKEN
        tally.completion_tokens += length
        if tally.stage == RETRIEVAL:
            yield request.key, json.dumps([{"source": "", "text": request.key.ljust(PASSAGES_CHARACTERS, "x")}])
        else:
            yield request.key, request.key.ljust(min(length, request.max_tokens) * CHARACTERS_PER_TOKEN, "x")
    tally.cost = model.spec.cost(tally.prompt_tokens, tally.completion_tokens, batched=model.spec.batch)
