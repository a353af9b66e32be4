"""Fitting checkers on labelled items: panels, heads, thresholds and cross-validation."""
