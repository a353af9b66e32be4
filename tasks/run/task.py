"""The stages as Prefect's tasks."""

from fairsay.checkers.strategies.steps import CLASSIFIER, ENTAILMENT, FEATURES, GENERATION, RETRIEVAL
from fairsay.tasks.classify import classify
from fairsay.tasks.features import extract_features
from fairsay.tasks.generate import generate
from fairsay.tasks.parse.task import parse
from fairsay.tasks.retrieve import retrieve
from fairsay.tasks.run.stages import Stages
from fairsay.tasks.score.task import score

_CALLING = {RETRIEVAL: retrieve, FEATURES: extract_features, ENTAILMENT: classify, CLASSIFIER: classify}
WITH_PREFECT = Stages(_CALLING | dict.fromkeys(GENERATION, generate), parse, score)
