"""The features stage as a Prefect task."""

from fairsay.tasks.calls.task import calling_task
from fairsay.tasks.features import backend

extract_features = calling_task("features", backend.load)
