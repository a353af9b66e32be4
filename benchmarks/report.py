"""How long a report of 50,000 verdicts takes to open in Chromium: `python -m benchmarks.report`."""

import random
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from fairsay.store.workspace import Workspace
from fairsay.tasks.report import html
from fairsay.tasks.score import views
from tests.results import write_results
from tests.support import BROWSER_FLAGS

ITEMS, CHECKERS = 10_000, 5


def main(folder: Path) -> None:
    chance = random.Random(0)
    golds, *verdicts = ([chance.random() < 0.5 for _ in range(ITEMS)] for _ in range(CHECKERS + 1))
    workspace = Workspace.open(folder / "workspace")
    write_results(workspace, golds, {f"checker{index}": own for index, own in enumerate(verdicts)})
    report = folder / "report.html"
    with views.reading(workspace) as connection:
        report.write_text(html.render(connection, "paper"), encoding="utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS).new_page()
        started = time.monotonic()
        page.goto(report.as_uri())
        page.wait_for_selector("#rows details")
        seconds = time.monotonic() - started
        print(f"{page.inner_text('#count')}; {report.stat().st_size / 2**20:.1f} MB; open in {seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
