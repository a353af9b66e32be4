"""Entailment and classifiers as a Prefect task."""

from fairsay.tasks.calls.task import calling_task
from fairsay.tasks.classify import backend

classify = calling_task("classify", backend.load)
