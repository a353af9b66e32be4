"""Retrieval as a Prefect task."""

from fairsay.tasks.calls.task import calling_task
from fairsay.tasks.retrieve import backend

retrieve = calling_task("retrieve", backend.load)
