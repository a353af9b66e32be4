"""Generation as a Prefect task."""

from fairsay.tasks.calls.task import calling_task
from fairsay.tasks.generate import backends

generate = calling_task("generate", backends.load)
