"""Batched forward passes through a transformers model, in this process."""
