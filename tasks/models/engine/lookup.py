"""Prompt lookup: guessing that a text goes on as it did where its last tokens stood before.

A pass over a few sequences spends its time reading the weights, so to check some guesses too costs it little. Every
token is still sampled from the model, and a wrong guess changes no reply.
"""

SHORTEST_MATCH, LONGEST_MATCH = 2, 6


def guess(ids: list[int], most: int) -> list[int]:
    """Guess at most so many next tokens. A longer match is trusted for more of them."""
    ends = [end for end in range(len(ids) - 1, 0, -1) if ids[end - 1] == ids[-1]]
    for length in range(LONGEST_MATCH, SHORTEST_MATCH - 1, -1):
        for end in ends:
            if ids[max(0, end - length) : end] == ids[-length:]:
                return ids[end : end + min(length, most)]
    return []
