"""Adding to `runs` and `checked`, the datasets that record what was done."""

from collections.abc import Iterable

from fairsay.store import locks, parts, rows, upkeep
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace


def append(workspace: Workspace, dataset: str, new: Iterable[rows.Row]) -> None:
    """Write the rows as the dataset's next part."""
    with workspace.lock(locks.HISTORY):
        upkeep.merge_small_parts(workspace.root / dataset, parts.LOG)
        with workspace.publish(dataset, parts.LOG, "record") as draft:
            rows.write(draft, SCHEMAS[dataset], new)
