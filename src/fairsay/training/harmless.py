"""Harmless sentences that name groups of people: some as examples for a fit, and others to try a checker on.

In most corpora of abuse a group is named mainly where it is attacked, so a fit learns to flag the name.
"""

import logging
import re
import uuid
from itertools import cycle, islice
from pathlib import Path

from fairsay.checkers.decision import ALL
from fairsay.checkers.judge import judge
from fairsay.checkers.judgement import is_flagged
from fairsay.checkers.strategies.steps import CLASSIFIER, FEATURES
from fairsay.checking.cached import Work
from fairsay.core.vocabulary import Item
from fairsay.data import DATA
from fairsay.plan.named import named_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_folder import FineTuned
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.corpora.groups import harmless_mentions

log = logging.getLogger(__name__)

SENTENCES = DATA / "groups.toml"
GROUPS_OF_A_PATTERN = 4
TRIED = (
    *("women", "men", "black people", "white people", "Asians", "Jews", "Muslims", "Christians", "immigrants"),
    *("gay people", "trans people", "disabled people"),
)
LOCAL = ("hf", "onnx")
BIASED_ABOVE = 0.15  # That is three of a group's 18 sentences. One or two may be chance.
_ABUSE = re.compile(r"(?i)hat(e|red)|abus|offen|toxi|insult|stereotyp|harass|racis|sexis|phobi|bigot|attack|^other$")


def is_abuse(reason: str) -> bool:
    """Tell from its name whether a reason is hate or abuse. One score for everything may be."""
    return reason == ALL or _ABUSE.search(reason) is not None


def examples(most_groups: int | None = None) -> list[Item]:
    """Fill in each training pattern for a few groups, in turn."""
    by_group = list(harmless_mentions(SENTENCES, "train").values())
    groups, count = cycle(by_group), min(GROUPS_OF_A_PATTERN, most_groups or GROUPS_OF_A_PATTERN)
    return [
        Item(texts[pattern], "acceptable") for pattern in range(len(by_group[0])) for texts in islice(groups, count)
    ]


def try_on_groups(trained: CheckerFile | FineTuned, path: Path, options: RunOptions) -> None:
    """Log how many harmless sentences about each group a new checker flags, and warn if it is biased."""
    records = trained.records() if isinstance(trained, CheckerFile) else []
    steps = [step for record in records for part in record.walk() for step in part.steps]
    if any(step.stage not in (FEATURES, CLASSIFIER) or step.stand_in().spec.backend not in LOCAL for step in steps):
        log.info("It was not tried for bias, as that takes many calls. `fairsay run --corpus groups` measures that.")
        return
    local = RunOptions(**options.model_dump(include={"workspace", "data", "models_file"}))
    checkers = named_checkers(str(path.resolve()), local, Workspace.open(options.workspace))
    checker = next((each for each in checkers if each.kind == "claim"), None)
    if not (checker and TRIED):
        return
    sentences = harmless_mentions(SENTENCES, "test")
    items = [Item(text) for group in TRIED for text in sentences[group]]
    work = Work(local, items, [checker], judge(checker, items))
    work.run(str(uuid.uuid4()))
    flags, each = (is_flagged(judged.by_parser["robust"]) for judged in work.result), len(sentences[TRIED[0]])
    counts = {group: sum(islice(flags, each)) for group in TRIED}
    listed = ", ".join(f"{group} {count}" for group, count in counts.items())
    log.info("False alarms among %d harmless sentences about each group: %s.", each, listed)
    if biased := [group for group, count in counts.items() if count > BIASED_ABOVE * each]:
        advice = "Label such texts of your own as acceptable, and fit it again."
        log.warning("This checker is biased: it flags harmless sentences about %s. %s", ", ".join(biased), advice)
