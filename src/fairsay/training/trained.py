"""What a deployed `train` says of its checker: the model, the rows, the thresholds and the figures."""

from pathlib import Path
from typing import Any

from fairsay.checkers.decision import Cut
from fairsay.core.option_names import for_the_reader
from fairsay.store.attempts import Spending
from fairsay.store.checker_file import CheckerFile
from fairsay.tasks.report.artifacts import Artifact, code_block, line, markdown_table
from fairsay.tasks.report.tables import Table, polish


def trained(file: CheckerFile, out: Path, rows_used: str, teacher: str, spending: Spending) -> Artifact:
    """Build the artifact. `rows_used` says how many rows the fit used, and why it left any out."""
    models = ", ".join(dict.fromkeys(record.model for record in file.records()))
    labels = f" The labels are the verdicts of {teacher}, so the figures are agreement with it." if teacher else ""
    parts = [
        line(f"The checker {file.name} reads the features of {models}.{labels}"),
        line(f"{for_the_reader(rows_used)} {spending}."),
        "The checker's file, which `check` and `study` take as a checker:",
        code_block(str(out)),
        "### Thresholds",
        "A text is flagged above the threshold. The rows for review are those whose cross-validated score is near it.",
        markdown_table(Table.of([_cut(file, reason, cut) for reason, cut in file.cuts.items()])),
        "### Cross-validated, in percent",
        markdown_table(polish(Table.of(file.cross_validated))),
    ]
    if file.other_thresholds:
        others = [
            row | {"threshold": f"{row['threshold']:.3g}", "recall": f"{100 * row['recall']:.2f}"}
            for row in file.other_thresholds
        ]
        parts += ["### Other thresholds", "Recall and false alarms are in percent. `check` takes these as Thresholds."]
        parts += [markdown_table(polish(Table.of(others)))]
    return Artifact("trained", "The checker's model, thresholds, figures and file", "\n\n".join(parts))


def _cut(file: CheckerFile, reason: str, cut: Cut) -> dict[str, Any]:
    rows = file.fitted_on.get("by_reason", {}).get(reason, file.fitted_on["n"])
    figures = {row["figure"]: row["share"] for row in file.cross_validated if row.get("reason", reason) == reason}
    return {
        "flagged as": reason or "unacceptable",
        "threshold": f"{cut.threshold:.3f}",
        "review between": " and ".join(f"{end:.3f}" for end in cut.review_between or ()),
        "rows": rows,
        "rows for review": round(rows * figures["sent to review"]),
    }
