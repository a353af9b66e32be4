"""The shipped checkers, the corpus catalogue, model presets, published figures and the sample."""

from pathlib import Path

DATA = Path(__file__).parent
BUILT_IN_FILES = {"guard": DATA / "guard.json", "guard-small": DATA / "guard-small", "quick": DATA / "quick.json"}
