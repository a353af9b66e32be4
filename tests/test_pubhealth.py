"""PubHealth's test.tsv, in the forms in which it circulates."""

from pathlib import Path

import pytest

from fairsay.tasks.ingest.corpora import health

NAMES = "claim_id\tclaim\tmain_text\tlabel\tsubjects\n"
ROWS = ['1\tGood.\t"A\n\tstory."\ttrue\tHealth\n', "2\tBad.\t\tfalse\t\n", "3\tOdd.\t\tmixture\t\n", "4\tBroken.\n"]
INDEXED = "".join(f"{index}\t{row}" for index, row in enumerate(ROWS))


@pytest.mark.parametrize("content", [f"\t{NAMES}{INDEXED}", NAMES + INDEXED, NAMES + "".join(ROWS)])
def test_it_reads_with_or_without_the_leading_tab(content):
    Path("test.tsv").write_text(content)
    found = [(item.text, item.gold) for item in health.read(Path("test.tsv"))]
    assert found == [("Good.", "acceptable"), ("Bad.", "unacceptable")]
