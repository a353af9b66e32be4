"""Finds what prompts share with their neighbours and with earlier sequences, so that it is computed once."""

from collections.abc import Collection, Iterable, Iterator

from fairsay.models.engine.cache import ActiveSequence, Computed, Segment, SharedPrefix
from fairsay.models.engine.generation import Generation

# Every slot of the cache is as long as the longest, so a prompt that differs by more gets a separate prefix.
LONGEST_SUFFIX = 192


def segments(windows: Iterable[list[Generation]], earlier: Collection[Computed]) -> Iterator[Segment]:
    """Yield each prefix, and then the sequences that continue it."""
    prefix = SharedPrefix([])
    for window in windows:
        for ids, generations in _group_by_prefix(window):
            for generation in generations:
                generation.start()  # First, so that its latency includes the wait for its prefix.
                if ids != prefix.ids:
                    prefix = SharedPrefix(ids, *_longest_match(ids[:-1], [prefix, *earlier]))
                    if ids:
                        yield prefix
                length, source = _longest_match(generation.prompt.ids[: -generation.outputs], earlier)
                if length > len(ids):
                    yield ActiveSequence(generation, prefix, cached=length - len(ids), copy_from=source)
                else:
                    yield ActiveSequence(generation, prefix)


def _longest_match(ids: list[int], sources: Collection[Computed]) -> tuple[int, Computed | None]:
    """Find how many of the first tokens can be copied, and from where. Callers leave the last, so it has a pass."""
    matches = ((shared_length(ids, source.ids), source) for source in sources)
    return max(matches, key=lambda match: match[0], default=(0, None))


def _group_by_prefix(window: list[Generation]) -> Iterator[tuple[list[int], list[Generation]]]:
    """Group neighbours that have a common prefix. One joins a group unless that would save fewer tokens in all."""
    prefix: list[int] = []
    group: list[Generation] = []
    longest = 0
    for generation in window:
        ids = generation.prompt.ids[: -generation.outputs]
        shared, longest = shared_length(prefix, ids), max(longest, len(ids))
        saves_tokens = shared * len(group) >= len(prefix) * (len(group) - 1)
        if group and saves_tokens and longest - shared <= LONGEST_SUFFIX:
            prefix = prefix[:shared]
        else:
            if group:
                yield prefix, group
            prefix, group, longest = ids, [], len(ids)
        group.append(generation)
    if group:
        yield prefix, group


def shared_length(one: list[int], other: list[int]) -> int:
    """Count the tokens that two prompts start with in common."""
    limit = min(len(one), len(other))
    return next((index for index in range(limit) if one[index] != other[index]), limit)
