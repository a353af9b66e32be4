"""Prompts, the packs that hold them, and the steps that a strategy chains them into."""
