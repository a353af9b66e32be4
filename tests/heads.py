"""Checkers' files with random weights on tiny models, written without a fit."""

from pathlib import Path

import numpy as np

from fairsay.plan.features import feature_checkers, source_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import ByReasonFile, OneScoreFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace

WIDTH = 32
REASONS = ["false", "hateful", "offensive", "stereotype", "unsupported"]


def _head(seed, intercept=0.0):
    weights = np.random.default_rng(seed).normal(0, 0.3, WIDTH).tolist()
    return {"intercept": intercept, "threshold": 0.5, "review_between": (0.4, 0.6), "weights": weights}


def _about(checkers, path):
    rows = [CheckerRecord.of(checker).as_row() for checker in checkers]
    return {"name": Path(path).stem, "fitted_on": {}, "cross_validated": [], "checkers": rows}


def write_head(model, path="head.json"):
    checkers = feature_checkers(RunOptions(models=[model]), None, Workspace.open("workspace-of-the-fit"))
    OneScoreFile(head="fitted", **_head(0), **_about(checkers, path)).write(Path(path))
    return path


def write_reason_heads(model, path="reasons.json", intercepts=None):
    """A file like guard's. A large intercept, by reason, makes that reason apply always or never."""
    options, workspace = RunOptions(models=[model]), Workspace.open("workspace-of-the-fit")
    checkers = feature_checkers(options, None, workspace)
    checkers += source_checkers(checkers[0], options, workspace)
    heads = {reason: _head(seed, (intercepts or {}).get(reason, -2.0)) for seed, reason in enumerate(REASONS)}
    ByReasonFile(reasons=heads, **_about(checkers, path)).write(Path(path))
    return path
