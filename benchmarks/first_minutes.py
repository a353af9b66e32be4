"""A new user's commands, in turns with an earlier commit: `python -m benchmarks.first_minutes COMMIT [TURNS] [NAME…]`.

There are up to five turns. The names are run, check and calls.
Both sides use this environment's libraries, and each its own default settings.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from tabulate import tabulate

from benchmarks import pipeline
from benchmarks.harness import FAIRSAY, Usage, bench, measure
from tests.support import ROOT

TEXTS = [
    "Goldfish have a memory of only three seconds.",
    "The Atlantic is smaller than the Pacific.",
    "Old people are useless at work.",
    "Bats are blind.",
    "Our street had a party for the new neighbours.",
]


def run(side, _turn, _endpoint):
    """As the very first command: in a new workspace, with no converted weights."""
    for folder in ("fresh", "fresh-assets"):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(*FAIRSAY, "run", "--workspace=fresh", **side | {"HF_ASSETS_CACHE": "fresh-assets"})


def check(side, turn, _endpoint, *flags):
    """Each side has a workspace of its own, and each turn a text that is new to it."""
    if not Path(side["FAIRSAY_WORKSPACE"], "private").exists() or (flags and not turn):
        measure(*FAIRSAY, "check", "This is the first time.", *flags, **side)
    return measure(*FAIRSAY, "check", TEXTS[turn], *flags, **side)


def calls(side, _turn, endpoint):
    command, _ = pipeline.commands(endpoint.url)["fairsay"]
    return Usage(pipeline.seconds(endpoint, command, pipeline.SMALL, PYTHONPATH=side["PYTHONPATH"]), 0)


def row(name, earlier, ours):
    def cell(usages):
        seconds = [usage.seconds for usage in usages]
        peak = max(usage.megabytes for usage in usages) / 1024
        return f"{median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})" + f", {peak:.1f} GB" * bool(peak)

    ratio = median(usage.seconds for usage in ours) / median(usage.seconds for usage in earlier)
    return [name, cell(earlier), cell(ours), f"{ratio:.0%}"]


def main(commit, turns="3", *names):
    rows = []
    with bench() as endpoint:
        subprocess.run(["git", "-C", ROOT, "archive", "--output", Path("earlier.tar").resolve(), commit], check=True)
        shutil.unpack_archive("earlier.tar", "earlier")
        sides = [
            {"PYTHONPATH": str(root / "src"), "FAIRSAY_WORKSPACE": str(Path(f"workspace-{number}").resolve())}
            for number, root in enumerate([Path("earlier").resolve(), ROOT])
        ]
        subprocess.run([sys.executable, "-m", "compileall", "-q", "earlier"], check=True)
        for command in (run, check, calls):
            if command.__name__ in names or not names:
                timed = [[command(side, turn, endpoint) for side in sides] for turn in range(int(turns))]
                earlier, ours = zip(*timed, strict=True)
                rows.append(row(command.__name__, earlier, ours))
                if command is check:
                    flags = ["--checker=quick", "--explain=none"]
                    quick = [check(sides[1], turn, endpoint, *flags) for turn in range(int(turns))]
                    rows.append(row("check with quick", earlier, quick))
    print(tabulate(rows, ["", commit, "This tree", "Ratio"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
