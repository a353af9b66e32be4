"""What the benchmark has measured, from which `calibrate` takes a panel's members."""

import json
import logging
from collections.abc import Iterable

from fairsay.core.errors import UsageError
from fairsay.files.layout import Layout
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.stage import corpus_name
from fairsay.tasks.score import views

log = logging.getLogger(__name__)

_MEASURED = """
    select checker_id, bool_or(mostly_unreadable) from metrics
    where list_contains(?, regexp_replace(corpus, ':(train|test)$', '')) and ablation_of is null and parser = 'robust'
        and head not in ('panel', 'cascade', 'spans', 'any-reason', 'threshold')
    group by all order by all
"""
_LAST_LAYOUT = """
    select parameters -> 'layout' from runs
    where list_contains([chosen.corpus for chosen in selection], ?) order by started_at desc limit 1
"""


def measured_checkers(workspace: Workspace, sources: Iterable[str]) -> list[str]:
    """List the ids of the checkers that have run on these corpora, less those that are made of others or unreadable."""
    with views.reading(workspace) as connection:
        found = connection.execute(_MEASURED, [[corpus_name(workspace, source) for source in sources]]).fetchall()
    for checker_id in (checker_id for checker_id, is_unreadable in found if is_unreadable):
        log.warning("%s is left out, as few of its replies can be read. Name it with --checker to keep it.", checker_id)
    if readable := [checker_id for checker_id, is_unreadable in found if not is_unreadable]:
        return readable
    raise UsageError("No checker has run on these corpora. Run some with `fairsay run`, or name them with --checker.")


def last_layout(workspace: Workspace, source: str) -> Layout:
    """Return the options with which a file was last read by `run`, so that they need not be given again."""
    with views.reading(workspace) as connection:
        row = connection.execute(_LAST_LAYOUT, [corpus_name(workspace, source)]).fetchone()
    return Layout.model_validate(json.loads(row[0])) if row and row[0] else Layout()
