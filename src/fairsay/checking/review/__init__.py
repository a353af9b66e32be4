"""The page in which a person reviews the verdicts of `check`."""
