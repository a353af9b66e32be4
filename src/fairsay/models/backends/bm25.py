"""BM25 as a backend. A reply is a JSON list of passages with their sources."""

import json
from collections.abc import Iterable
from pathlib import Path

from more_itertools import chunked

from fairsay.core.backend import OnReply
from fairsay.core.cleaning import with_spaces
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.store import database


class Search:
    """A BM25 index over a collection's passages."""

    def __init__(self, model: Model) -> None:
        import bm25s

        self._bm25s, self._most = bm25s, model.facts["passages"]
        self._passages = model.passages or _stored(Path(model.spec.target))
        self._index = bm25s.BM25()
        texts = [with_spaces(text) for _, text in self._passages]
        self._index.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record the passages that match each request's query best."""
        for batch in chunked(requests, 256):
            queries = [request.messages[0]["content"] for request in batch]
            words = self._bm25s.tokenize(list(map(with_spaces, queries)), return_ids=False, show_progress=False)
            best, scores = self._index.retrieve(words, k=min(self._most, len(self._passages)), show_progress=False)
            for request, query, indices, weights in zip(batch, queries, best, scores, strict=True):
                hits = [self._passages[index] for index, weight in zip(indices, weights, strict=True) if weight > 0]
                found = json.dumps([{"source": source, "text": text} for source, text in hits], ensure_ascii=False)
                record(request, Reply("answered", found, sent={"query": query}))

    def close(self) -> None:
        """There is nothing to free."""


def _stored(path: Path) -> list[tuple[str, str]]:
    with database.connect() as db:
        return db.sql(f"select source, text from {database.read(path)}").fetchall()


load = Search
