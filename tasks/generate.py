"""The generation stages: an analysis or a fact, and then a summary or a verdict."""

from fairsay.tasks.calling import calling_task

generate = calling_task("generate")
