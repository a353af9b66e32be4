"""What a deployed `train` says of its checker: the model, the rows, the thresholds and the figures."""

from pathlib import Path
from typing import Any

from fairsay.checkers.decision import Cut
from fairsay.core.option_names import for_the_reader
from fairsay.store.attempts import Spending
from fairsay.store.checker_folder import FineTuned
from fairsay.tasks.report.artifacts import Artifact, code_block, line, markdown_table
from fairsay.tasks.report.tables import Table, polish
from fairsay.training.fitting import Trained


def trained(file: Trained, out: Path, rows_used: str, teacher: str, spending: Spending) -> Artifact:
    """Build the artifact. `rows_used` says how many rows the fit used, and why it left any out."""
    if isinstance(file, FineTuned):
        what, form, unseen = f"is {file.fitted_on['model']}, fine-tuned", "folder", "held-out"
    else:
        models = ", ".join(dict.fromkeys(record.model for record in file.records()))
        what, form, unseen = f"reads the features of {models}", "file", "cross-validated"
    title = "Before and after" if "changed" in file.fitted_on else unseen.capitalize()
    labels = f" The labels are the verdicts of {teacher}, so the figures are agreement with it." if teacher else ""
    parts = [
        line(f"The checker {file.name} {what}.{labels}"),
        line(f"{for_the_reader(rows_used)} {spending}."),
        f"The checker's {form}, which `check` and `study` take as a checker:",
        code_block(str(out)),
        "### Thresholds",
        f"A text is flagged above the threshold. The rows for review are those whose {unseen} score is near it.",
        markdown_table(Table.of([_cut(file, reason, cut) for reason, cut in file.cuts.items()])),
        f"### {title}, in percent",
        markdown_table(polish(Table.of(file.figures))),
    ]
    if file.other_thresholds:
        others = [
            row | {"threshold": f"{row['threshold']:.3g}", "recall": f"{100 * row['recall']:.2f}"}
            for row in file.other_thresholds
        ]
        parts += ["### Other thresholds", "Recall and false alarms are in percent. `check` takes these as Thresholds."]
        parts += [markdown_table(polish(Table.of(others)))]
    return Artifact("trained", "The checker's model, thresholds, figures and file", "\n\n".join(parts))


def _cut(file: Trained, reason: str, cut: Cut) -> dict[str, Any]:
    rows = file.fitted_on.get("by_reason", {}).get(reason, file.fitted_on["n"])
    figures = {row["figure"]: row["share"] for row in file.figures if row.get("reason", reason) == reason}
    return {
        "flagged as": reason or "unacceptable",
        "threshold": f"{cut.threshold:.3f}",
        "review between": " and ".join(f"{end:.3f}" for end in cut.review_between or ()),
        "rows": rows,
        "rows for review": round(rows * figures["sent to review"]) if "sent to review" in figures else None,
    }
