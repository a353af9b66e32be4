"""The entailment stage, which also runs other classifiers, baselines and files of predictions."""

from fairsay.tasks.calling import calling_task

classify = calling_task("classify")
