"""Counts in messages."""


def counted(count: int, singular: str, plural: str = "") -> str:
    """Write a count with its words, such as "1 item" or "2,000 items". The plural adds an s, unless it is given."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
