"""Checking a user's own text: the benchmark's stages, over a part of the workspace that can be erased."""
