"""One `check` in a new workspace, and after many earlier ones: `python -m benchmarks.checks [EARLIER]`."""

import sys
import time
import uuid
from itertools import count
from statistics import median

from tabulate import tabulate
from tqdm import trange

import fairsay
from benchmarks.harness import FAIRSAY, SENTENCE, bench, measure
from fairsay.plan.options import RunOptions
from fairsay.store import database, journal, rows
from fairsay.store.workspace import PRIVATE, Workspace
from fairsay.tasks.run.state import Run

MODEL = "openai:m"
EARLIER = 10_000
ROUNDS = 17  # More than the parts that one merge takes, so that the mean includes a merge.
TEXTS = map(SENTENCE.format, count())


def add_earlier_checks(root, earlier):
    """Store all that checks store, through the same code. Each repeats one real check's calls for another text."""
    text = next(TEXTS)
    fairsay.check(text, model=MODEL, workspace=root)
    private = Workspace.open(root).private()
    with database.connect() as connection:
        calls = list(rows.select(connection, f"from {database.read(private.root / 'calls')}"))
    for _ in trange(earlier - 1, desc="earlier checks"):
        other, options = next(TEXTS), RunOptions.of(models=MODEL)
        with Run.started(private, str(uuid.uuid4()), options) as run, run.recorded([]):
            for call in calls:
                changes = {"key": uuid.uuid4().hex, "request": call["request"].replace(text, other)}
                with journal.turn(private, call["identity"], MODEL) as log:
                    log.append(call | changes | {"run_id": run.id, "made_at": time.time()})


def in_process(root):
    started = time.monotonic()
    fairsay.check(next(TEXTS), model=MODEL, workspace=root)
    return time.monotonic() - started


def as_command(root):
    return measure(*FAIRSAY, "check", next(TEXTS), "--model", MODEL, "--workspace", root).seconds


def main(earlier):
    table = []
    with bench():
        add_earlier_checks("used", earlier)
        for way in (in_process, as_command):
            new, used = [], []
            for _ in range(ROUNDS):
                root = uuid.uuid4().hex
                Workspace.open(Workspace.open(root).root / PRIVATE)  # Making a workspace is no part of a check.
                new.append(way(root))
                used.append(way("used"))
            table.append([way.__name__, median(new), median(used), median(used) / median(new), sum(used) / sum(new)])
        files = sum(path.is_file() for path in Workspace.open("used").root.rglob("*"))
    print(tabulate(table, ["", "first, s", f"after {earlier:,}, s", "ratio", "of the means"], floatfmt=".2f"))
    print(f"{files:,} files in the used workspace")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else EARLIER)
