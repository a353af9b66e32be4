"""The scheduled rerun: its settings, the models that are new, and what they changed."""
