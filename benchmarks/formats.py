"""How far the number format moves `quick`'s scores: `python -m benchmarks.formats [CLAIMS]`."""

import sys
from pathlib import Path

import numpy as np

import fairsay
from benchmarks.harness import bench
from benchmarks.loaded import claims
from fairsay.models.config import DEFAULT_MODEL


def formats(texts):
    scores = {}
    for dtype in ("float32", "int8", "bfloat16"):
        Path("models.toml").write_text(f'[models."{DEFAULT_MODEL}"]\nmodel = "{DEFAULT_MODEL}"\ndtype = "{dtype}"\n')
        with fairsay.load("quick") as quick:
            scores[dtype] = np.array([result.score for result in quick.check(texts)])
        gaps = np.abs(scores[dtype] - scores["float32"])
        same = np.sum((scores[dtype] > 0.5) == (scores["float32"] > 0.5))
        print(f"{dtype}: {same} of {len(texts)} verdicts as in float32; scores differ by {gaps.mean():.3f} on average")


if __name__ == "__main__":
    with bench():
        formats(claims(int(sys.argv[1]) if sys.argv[1:] else 64))
