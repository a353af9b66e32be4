"""Removing checkers from a workspace, with their results and the calls that no other checker uses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fairsay.core.errors import unknown
from fairsay.store import attempts, database, erase, registry, rows
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.database import read
from fairsay.store.parts import SEED
from fairsay.store.workspace import REPORTS, Workspace


class Loss(NamedTuple):
    """What an erasure takes. `cost` is None where no call has a price."""

    checker_ids: list[str]
    calls: int
    cost: float | None


def erase_checkers(
    workspace: Workspace, models: Sequence[str], checker_ids: Sequence[str], confirm: Callable[[Loss], bool]
) -> bool:
    """Erase these checkers and all that use these models, if `confirm` agrees to the loss. False if it did not."""
    root = workspace.root
    erase.require_writable(workspace)
    with workspace.guard(), database.scratch() as db:
        erase.require_idle(root)
        attempts.recover(workspace)
        records = registry.records(workspace)
        known = {name for record in records for name in _models(record)}
        if missing := set(models) - known:
            raise unknown("model", min(missing), sorted(known))
        named = {registry.find(workspace, given).checker_id for given in checker_ids}
        erased = [record for record in records if record.checker_id in named or _models(record) & set(models)]
        kept_steps = _step_ids([record for record in records if record not in erased])
        erased_steps = _step_ids(erased) - kept_steps
        for view, steps in {"kept_steps": kept_steps, "erased_steps": erased_steps}.items():
            paths = [part.path for part in workspace.parts("steps") if part.group.partition("-")[0] in steps]
            db.execute(f"create view {view} as from {read(root / 'steps' / SEED, *paths)}")
        db.execute(f"create view calls as from {workspace.table('calls')}")
        rows.load(db, "erased_models", {"model": "varchar"}, ({"model": name} for name in models))
        db.execute(database.sql_file("find_unused"))
        [(calls, cost)] = db.sql("select count(*), sum(cost) from calls where key in (from erased_keys)").fetchall()
        if not confirm(Loss([record.checker_id for record in erased], calls, cost)):
            return False
        parts = [part.checker_id for record in erased for part in record.walk()]
        erase.delete(
            root, f"{REPORTS}/*", *(f"{dataset}/{part}-*" for dataset in ("verdicts", "traces") for part in parts)
        )
        erase.rewrite(db, root / "calls", "key in (from erased_keys)", "erase_calls")
        # The records go last, so that an erasure that was interrupted can be asked for again.
        erase.delete(root, *(f"steps/{step}-*" for step in erased_steps))
        erase.delete(root, *(f"checkers/{record.checker_id}.*" for record in erased))
    return True


def _models(record: CheckerRecord) -> set[str]:
    return {step.model for part in record.walk() for step in part.steps}


def _step_ids(records: Sequence[CheckerRecord]) -> set[str]:
    return {step.id for record in records for step in record.build(StepRecord.stand_in).steps}
