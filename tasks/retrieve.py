"""The retrieval stage: the passages of a collection that match each claim."""

from fairsay.tasks.calling import calling_task

retrieve = calling_task("retrieve")
