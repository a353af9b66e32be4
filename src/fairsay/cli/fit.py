"""Commands that fit a checker on labelled items."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.plan.options import CALIBRATE_OPTIONS, RunOptions

if TYPE_CHECKING:
    from fairsay.training.fitting import Trained

Precision = Annotated[float | None, Option(help="The share of flagged items that must be unacceptable.")]
FalsePositiveRate = Annotated[float | None, Option(help="The share of acceptable items that may be flagged.")]
REVIEW = "The largest share of items to mark for review, from the least sure."


@flags.with_options(*CALIBRATE_OPTIONS, *flags.LAYOUT)
def calibrate(
    options: RunOptions,
    precision: Precision = None,
    false_positive_rate: FalsePositiveRate = None,
    review: Annotated[float | None, Option(help=f"{REVIEW} It needs no labels. [default: 0.3]")] = None,
    out: Path = Path("panel.json"),
    form: flags.OutputFormat = "text",
) -> None:
    """Fit a checker's thresholds on labelled items, or combine several checkers into a panel.

    It takes each corpus's training split. Without --checker, the panel takes every checker that has run on the corpora.
    """
    from fairsay.commands.evaluate import evaluate
    from fairsay.training.calibrate import calibrate
    from fairsay.training.thresholds import Target

    target = Target(precision, false_positive_rate, Target.review if review is None else review)
    panel = calibrate(options, target, out, evaluate, has_capacity=review is not None)
    _print(panel, out, form, f"The panel has {len(panel.checkers)} members." if panel.head == "panel" else "")


@flags.with_options(
    *("corpora", "models", "split", "limit", "reasons", "thresholds", "by", "prompts", "concurrency", "max_cost"),
    *("runner", "workspace", "data", "models_file", *flags.LAYOUT),
)
def train(
    options: RunOptions,
    out: Annotated[Path, Option(help="The checker's file, or its folder. Tables show it under that name.")],
    start: Annotated[
        str | None, Option("--from", help="A checker to start from, such as guard. It takes any number of labels.")
    ] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Train all of an hf: encoder, and write a folder that runs in ONNX Runtime.")
    ] = False,
    epochs: Annotated[
        int | None, Option(min=1, help="How often --fine-tune goes through the rows. [default: 3, or more for few]")
    ] = None,
    teacher: Annotated[str | None, Option(help="A checker whose verdicts are the labels.")] = None,
    layer: Annotated[int | None, Option(min=1, help="The layer to read. [default: 55% of the way up]")] = None,
    precision: Precision = None,
    false_positive_rate: FalsePositiveRate = None,
    review: Annotated[float, Option(help=REVIEW)] = 0.3,
    form: flags.OutputFormat = "text",
) -> None:
    """Fit a fast checker on labelled items, as guard and guard-small were fitted.

    It takes each corpus's training split, and fits a logistic regression on a model's features, or fine-tunes it.
    """
    from fairsay.commands.evaluate import evaluate
    from fairsay.training.thresholds import Target
    from fairsay.training.train import Method, train

    method = Method(teacher, layer, fine_tune, epochs, start)
    head = train(options, Target(precision, false_positive_rate, review), out, method, evaluate)
    _print(head, out, form, f"The figures are agreement with the verdicts of {teacher}." if teacher else "")


def _print(file: "Trained", out: Path, form: flags.Format, note: str) -> None:
    from fairsay.tasks.report import tables
    from fairsay.training.fitting import summary

    print(tables.render(tables.Table.of(file.figures), form, polished=True))
    if file.other_thresholds:
        rows = [
            row | {"threshold": f"{row['threshold']:.3g}", "recall": f"{100 * row['recall']:.2f}"}
            for row in file.other_thresholds
        ]
        say("\nOther thresholds, for --threshold, with their recall and false alarms in percent:")
        say(f"{tables.render(tables.Table.of(rows), 'text', polished=True)}\n")
    say(f"{summary(file)} {note}".rstrip())
    say(f"Wrote {out}.")
    for reason, cut in file.cuts.items():
        band = ", and for review between {:.3f} and {:.3f}".format(*cut.review_between) if cut.review_between else ""
        say(f"A text is flagged as {reason or 'unacceptable'} above {cut.threshold:.3f}{band}.")
