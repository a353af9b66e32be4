"""The corpus catalogue, model presets, published figures and the sample."""

from pathlib import Path

DATA = Path(__file__).parent
