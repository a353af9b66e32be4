import os

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate


@task
def claims():
    return Task(json_dataset(os.environ["CLAIMS"]), solver=generate(), scorer=match("begin"))
