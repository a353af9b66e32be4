"""Fitting checkers on labelled items: panels, thresholds and cross-validation."""
