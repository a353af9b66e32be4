"""Writes schema.md from the views themselves: `python docs/schema.py`."""

import tempfile
from itertools import takewhile
from pathlib import Path

from fairsay.store.workspace import Workspace
from fairsay.tasks.score import views

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Views

`python docs/schema.py` writes this page. A column with no type is text or a number, and shares are fractions from
0 to 1 unless a view says otherwise. The schema `stored` and the views `answer_flags`, `cells` and `metrics` are
building blocks, and may change between releases."""
PLAIN_TYPES = ("VARCHAR", "BIGINT", "DOUBLE")


def page() -> str:
    """Return the page: each view's opening comment, and its columns."""
    parts = [HEAD]
    with tempfile.TemporaryDirectory() as folder, views.connect(Workspace.open(folder)) as connection:
        for name, query in sorted(views.definitions().items()):
            if name not in ("answer_flags", "cells", "metrics"):
                comment = takewhile(lambda line: line.startswith("--"), query.splitlines())
                columns = connection.sql(f"describe {name}").fetchall()
                listed = ", ".join(
                    f"`{column}`" + f" {type_.lower()}" * (type_ not in PLAIN_TYPES) for column, type_, *_ in columns
                )
                parts += [f"## {name}", "\n".join(line.removeprefix("-- ") for line in comment), listed]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
