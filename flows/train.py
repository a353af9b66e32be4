"""The deployment `train`: a checker fitted on labelled items."""

from pathlib import Path

from prefect.runtime import flow_run

from fairsay.checking.task import in_this_flow
from fairsay.plan.deployed import TrainOptions
from fairsay.store.attempts import spending_of
from fairsay.store.workspace import TRAINED, Workspace
from fairsay.tasks.controls import stoppable_task
from fairsay.tasks.report import artifacts
from fairsay.tasks.report.task import attach, if_stopped
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.training import fitting
from fairsay.training import train as training
from fairsay.training.thresholds import Target
from fairsay.training.trained import trained


def _corpora() -> list[str]:
    return [Path(corpus).stem for corpus in flow_run.parameters["options"].corpora]


@fairsay_flow("train", lambda: f"train on {', '.join(_corpora())}")
def train(options: TrainOptions) -> Path:
    """Fit a fast checker on each corpus's training split, as guard and guard-small were fitted."""
    workspace, run_id = Workspace.open(options.workspace), str(flow_run.id)
    method = training.Method(
        options.teacher or None, options.layer or None, options.fine_tune, options.epochs or None, options.from_ or None
    )
    out = Path(options.out).expanduser().absolute()
    if not options.out:
        name = f"{'-'.join(_corpora()[:1])}-{run_id[:8]}{'' if method.writes_folder else '.json'}"
        out = workspace.root / TRAINED / name
        out.parent.mkdir(exist_ok=True)
    rate = options.false_positive_rate
    target = Target(options.precision or None, rate if rate < 1 else None, options.review)

    def show_cost(_error: BaseException) -> None:
        if any(spending := spending_of(workspace.private(), run_id)):
            attach([artifacts.unfinished(spending)])

    def fit() -> fitting.Trained:
        return training.train(options, target, out, method, in_this_flow)

    with if_stopped(show_cost):
        file = stoppable_task(name="fine-tune", task_run_name="fine-tune")(fit)() if options.fine_tune else fit()
    attach([trained(file, out, fitting.summary(file), options.teacher, spending_of(workspace.private(), run_id))])
    return out
