"""A cached rerun of a whole study, and tables over a million calls: `python -m benchmarks.stored`."""

from tabulate import tabulate

from benchmarks.harness import CONNECTIONS, FAIRSAY, bench, measure, prefect_server
from fairsay.store import database
from fairsay.store.workspace import Workspace
from fairsay.tasks.score import views
from tests.support import SHARED

CALLS = 1_000_000
STUDY = [f"--corpus={name}" for name in ("climate", "health", "hsd", "sbic", "toxigen", "stereoset")]
STUDY += ["--model=openai:m", f"--data={SHARED / 'data'}", f"--concurrency={CONNECTIONS}"]
ROW_BY_ROW = {"calls", "items", "lemons", "traces", "verdicts"}  # These would time the printing of a million lines.
RENAMED = {
    "calls": "md5(key || {0}) as key, model || {0} as model",
    "checkers": "left(md5(checker_id || {0}), 8) as checker_id, model || {0} as model",
    "traces": "left(md5(checker_id || {0}), 8) as checker_id, [md5(key || {0}) for key in call_keys] as call_keys",
    "verdicts": "left(md5(checker_id || {0}), 8) as checker_id",
}


def multiply(workspace, models):
    """Store the same results under further models' names, part for part."""
    with database.scratch() as db:
        for dataset, columns in RENAMED.items():
            for part in workspace.parts(dataset):
                for copy in range(1, models):
                    query = f"select * replace ({columns.format(copy)}) from {database.read(part.path)}"
                    with workspace.publish(dataset, f"copy{copy}-{part.group}", part.fingerprint) as draft:
                        database.copy(db, query, draft)


def main():
    with bench() as endpoint:
        with prefect_server() as served:
            results = {name: measure(*FAIRSAY, "run", *STUDY, **served) for name in ("run", "run, cached")}
        workspace = Workspace.open()
        multiply(workspace, -(-CALLS // endpoint.calls))
        for name in sorted(views.definitions().keys() - ROW_BY_ROW):
            results[f"table {name}"] = measure(*FAIRSAY, "table", name)
        results["table unilc_table2 --published"] = measure(*FAIRSAY, "table", "unilc_table2", "--published")
        with views.reading(workspace) as connection:
            [(stored,)] = connection.sql("select count(*) from calls").fetchall()
    print(tabulate([(name, *usage) for name, usage in results.items()], ["", "seconds", "MB"], floatfmt=".1f"))
    print(f"{endpoint.calls:,} calls in the run, and {stored:,} under the tables")


if __name__ == "__main__":
    main()
