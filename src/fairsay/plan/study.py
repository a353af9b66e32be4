"""From options to checkers and corpora. Every mistake that can be seen ahead is refused here, before a model loads."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fairsay.checkers.checker import Checker
from fairsay.core.errors import UsageError
from fairsay.files.layout import Layout
from fairsay.plan.catalogue import catalogue
from fairsay.plan.checkers import make_checkers, refuse_idle_options
from fairsay.plan.corpora import find_corpora
from fairsay.plan.named import cascades, named_checkers
from fairsay.plan.options import RunOptions
from fairsay.plan.predictions import prediction_checkers
from fairsay.plan.repeats import asked_again
from fairsay.plan.rivals import classifiers, probes
from fairsay.plan.sources import data_folder
from fairsay.plan.studies import find_study, with_study
from fairsay.plan.thresholds import with_chosen_thresholds
from fairsay.plan.wrappers import giving_reasons, splitting
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """What a run will do."""

    given: RunOptions
    options: RunOptions  # With those of the named study.
    workspace: Workspace
    data: Path | None
    corpora: dict[str, Layout]
    checkers: list[Checker]


_made: ContextVar[Plan | None] = ContextVar("plan", default=None)


def make_plan(given: RunOptions) -> Plan:
    """Find the corpora and build the checkers that the options ask for."""
    made = _made.get()
    if made and made.given == given:
        return made
    options = with_study(given)
    require_runner(options)
    corpora = find_corpora(options.corpora or ["sample"], options)
    for_predictions = {"unacceptable", "spans_column"} if options.predictions else set()
    for_corpora = options.layout.model_dump(exclude_defaults=True, exclude=for_predictions)
    if for_corpora and all(name in catalogue() or how != options.layout for name, how in corpora.items()):
        log.warning("The options for reading a file have no effect on a built-in or named corpus.")
    # A user's file can hold any kind of item, as the sample does.
    kinds = {kind for corpus in corpora for kind in catalogue().get(corpus, catalogue()["sample"]).kinds}
    data = data_folder(options.data)
    workspace = Workspace.open(options.workspace)
    checkers = make_checkers(options, kinds, workspace, find_study(options).strategies)
    checkers += [*probes(checkers, options, workspace), *classifiers(options, workspace)]
    if options.predictions:
        if options.by != "none":
            raise UsageError("--predictions holds verdicts on whole texts, so it cannot go with --by.")
        checkers += prediction_checkers(options, kinds)
    elif options.name:
        raise UsageError("--name names the system of --predictions. Give both, or leave --name out.")
    for name in options.checkers:
        fitting = [checker for checker in named_checkers(name, options, workspace) if checker.kind in kinds]
        if not fitting:
            raise UsageError(f"The checker {name} is not for {' or '.join(sorted(kinds))}s, which these corpora hold.")
        checkers += fitting
    refuse_idle_options(given, checkers)
    # A study's `only` is for its checkers that score each reason, and this run may have none of them.
    is_idle = not given.only and not any(checker.scored_reasons for checker in checkers)
    checkers = with_chosen_thresholds(checkers, options.model_copy(update={"only": []}) if is_idle else options)
    if options.escalate:
        checkers += cascades([checker for checker in checkers if not checker.ablation_of], options, workspace)
    if options.ablations and options.given("by", "reasons"):
        raise UsageError("--ablate cannot be combined with --by or --reasons. Run it without them.")
    checkers = splitting(giving_reasons(checkers, options, workspace), options)
    checkers = asked_again(list({checker.id: checker for checker in checkers}.values()), options, workspace)
    return Plan(given, options, workspace, data, corpora, checkers)


@contextmanager
def planned(options: RunOptions) -> Iterator[Plan]:
    """Make the plan before Prefect starts. A flow, whose only parameter is the options, then finds it made."""
    plan = make_plan(options)
    token = _made.set(plan)
    try:
        yield plan
    finally:
        _made.reset(token)


def require_runner(options: RunOptions) -> None:
    """Refuse a runner that is not installed."""
    if options.runner == "ray" and find_spec("prefect_ray") is None:
        raise UsageError("--runner ray needs Ray. Install the extra with `uv sync --extra ray`.")
