"""The features stage: one forward pass an item, with nothing generated."""

from fairsay.tasks.calling import calling_task

extract_features = calling_task("features")
