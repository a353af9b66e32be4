"""How a run on the sample ends: a few verdicts, one short table, and what to try next."""

import textwrap

from fairsay.files.text import printable
from fairsay.plan.choose import DEFAULT_STRATEGIES
from fairsay.store.database import Connection
from fairsay.tasks.report import tables
from fairsay.tasks.report.sql_files import read_sql

WIDTH = 100
NEXT = """\
The sample shows that everything works, but is too small to rank checkers by. Next:

  fairsay check "Your own sentence."                          a verdict, with its explanation
  fairsay check --checker guard --file FILE --out OUT.html    many texts, on a page to review
  fairsay check --checker guard-small --file FILE             hate and abuse alone, far quicker
  fairsay run --checker guard --corpus toxigen --limit 200    a real corpus
  fairsay table scores                                        every score of this run
  fairsay ui                                                  all of it in a browser"""


def closing_words(connection: Connection) -> str:
    """Word the results of a run on the sample."""
    connection.execute("set variable usual_strategies = ?", [list(DEFAULT_STRATEGIES.values())])
    verdicts = map(_card, tables.fetch(connection, read_sql("sample_verdicts")).records())
    return "\n\n".join([*verdicts, tables.render(tables.fetch(connection, read_sql("sample_scores")), "text"), NEXT])


def _card(row: dict[str, str]) -> str:
    mark = "right" if row["verdict"] == row["gold"] else f"wrong: its label is {row['gold']}"
    why = " ".join(row["explanation"].split())
    indented = textwrap.fill(why, WIDTH, initial_indent="  ", subsequent_indent="  ", max_lines=6, placeholder=" …")
    card = f"“{row['text']}”\n  {row['verdict']}, by {row['strategy']} ({mark})\n{indented}"
    return printable(card.rstrip(), keep="\n")
